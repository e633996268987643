"""Transcendental, special, floating-point, bitwise and complex element-wise operations."""

from tests.conformance.case import (
    Booleans,
    Case,
    Integers,
    Normal,
    Positive,
    Probabilities,
    make_array,
    make_expression_cases,
)
from tests.conformance.shared_inputs import DIVIDENDS, DIVISORS

NON_FINITE = make_array([1.5, -2, 0, float("nan"), float("inf"), float("-inf")])


def make_interface_cases(names, *inputs, **options):
    """Return one case for each group of `names`, such as "cosh,.cosh,Cosh".

    It calls a function, a method (with a dot) and an operator class on the same inputs.
    """
    parameters = list("xyz"[: len(inputs)])

    def format_call(name):
        if name[0] == ".":
            return f"x{name}({', '.join(parameters[1:])})"
        return f"ops.{name}{'()' * name[0].isupper()}({', '.join(parameters)})"

    bodies = [f"[{', '.join(map(format_call, group.split(',')))}]" for group in names.split()]
    return make_expression_cases(", ".join(parameters), bodies, *inputs, **options)


CASES = [
    *make_interface_cases("""cosh,.cosh,Cosh sinh,.sinh,Sinh asinh,.asinh,.arcsinh,Asinh sinc,.sinc,Sinc exp2 deg2rad,.deg2rad rad2deg,.rad2deg
        erfc,.erfc,Erfc frac,.frac trunc,.trunc,Trunc signbit,.signbit sgn,.sgn positive,.positive negative,.negative,.absolute arctan,.arctan
        inv,.inv i0,.i0,bessel_i0,BesselI0 bessel_i0e,BesselI0e bessel_i1,BesselI1 bessel_i1e,BesselI1e bessel_j0,BesselJ0 bessel_j1,BesselJ1
        imag,.imag,Imag conj,.conj,Conj is_complex,.is_complex,is_floating_point,.is_floating_point""", Normal(5)),
    *make_interface_cases("atanh,.atanh,.arctanh,Atanh erfinv,.erfinv,Erfinv logit,.logit,Logit arcsin,.arcsin,.arccos", Probabilities(5)),
    *make_interface_cases("""log2,.log2 log10,.log10 lgamma,.lgamma,Lgamma digamma,.digamma,Digamma bessel_k0,BesselK0 bessel_k0e,BesselK0e
        bessel_k1,BesselK1 bessel_k1e,BesselK1e bessel_y0,BesselY0 bessel_y1,BesselY1""", Positive(5)),
    *make_interface_cases("acosh,.acosh,.arccosh,Acosh", make_array([1.1, 2, 30])),
    *make_interface_cases("exp2 sinc signbit trunc", Integers(5, 3, low=1)),
    *make_interface_cases("isposinf,.isposinf isneginf,.isneginf isreal,.isreal nan_to_num,.nan_to_num,NanToNum", NON_FINITE, grad=False),
    *make_interface_cases("""logaddexp,.logaddexp logaddexp2,.logaddexp2 hypot,.hypot,Hypot ldexp,.ldexp copysign,.copysign fmax,.fmax,Fmax
        SquaredDifference true_divide,.true_divide,.divide .multiply subtract,.subtract .atan2,.arctan2""", Normal(2, 3), Normal(3)),
    *make_interface_cases("remainder,.remainder .fmod truncate_mod,TruncateMod xlogy,.xlogy,Xlogy", Normal(2, 3), Positive(3)),
    *make_interface_cases("igamma,.igamma,Igamma igammac,.igammac,Igammac float_power,.float_power", Positive(2, 3), Positive(3)),
    *make_interface_cases("fmax", NON_FINITE, NON_FINITE[::-1].copy(), grad=False),
    *make_interface_cases("xdivy,.xdivy,Xdivy DivNoNan MulNoNan heaviside,.heaviside,Heaviside", make_array([0, 0, 2, -3]), make_array([0, 1, 0, 2]), grad=False),
    *make_interface_cases("xdivy DivNoNan MulNoNan", Normal(3), Positive(3)),
    *make_interface_cases("zeta,Zeta", make_array([1, 2, 3.5, 0.5]), make_array([1, 1, 2.5, 2]), grad=False),
    *make_interface_cases("Betainc", Positive(3), Positive(3), Probabilities(3), grad=False),
    *make_interface_cases("nextafter,.nextafter,NextAfter", make_array([0, 1, -2], "float64"), make_array([1, 0, -2], "float64"), grad=False),
    *make_interface_cases("isclose,.isclose,.allclose,IsClose approximate_equal,.approximate_equal,ApproximateEqual EqualCount", make_array([1, 2, 3]), make_array([1, 2.000001, 3.1]), grad=False),
    *make_interface_cases("""bitwise_xor,.bitwise_xor,BitwiseXor .bitwise_and,.bitwise_or gcd,.gcd,Gcd lcm,.lcm,Lcm truncate_div,TruncateDiv
        truncate_mod remainder .floor_divide""", DIVIDENDS, DIVISORS),
    *make_interface_cases("bitwise_left_shift,.bitwise_left_shift,LeftShift bitwise_right_shift,.bitwise_right_shift,RightShift", DIVIDENDS, Integers(4, 4)),
    *make_interface_cases("invert,.invert,Invert population_count,PopulationCount", make_array([0, 7, -2], "int16")),
    *make_interface_cases("logical_xor,.logical_xor,LogicalXor", Booleans(6), Booleans(6)),
    *make_interface_cases("addcmul,.addcmul addcdiv lerp,.lerp,Lerp", Normal(2, 3), Normal(3), Positive(2, 3)),
    *make_expression_cases("x, y", [
        "(ops.Addcmul()(x, y, y, Tensor([0.5])), ops.Addcdiv()(x, x, y, Tensor([2.0])))", "ops.lerp(x, y, 0.25)", "ops.subtract(x, y, alpha=2)",
        "(ops.mvlgamma(x + 1, 3), (x + 1).mvlgamma(2), ops.Mvlgamma(1)(x))",
        "(ops.polygamma(Tensor(2), x), ops.Polygamma()(Tensor(1), x))", "ops.logit(x / 2, 0.3)", "ops.copysign(x, -1)", "ops.float_power(2, x)",
    ], Positive(4), Positive(4)),
    Case("lambda x: (ops.nan_to_num(x, 1.0, 2.0, 3.0), ops.isclose(x, x, equal_nan=True))", NON_FINITE),
    *make_expression_cases("x, y", [
        "[op()(x, y) for op in (G.AbsGrad, G.ACosGrad, G.AsinGrad, G.AtanGrad, G.AcoshGrad, G.AsinhGrad, G.InvGrad, G.ReciprocalGrad)]",
        "(G.LogitGrad(0.2)(y, x), G.MvlgammaGrad(1)(y, x), G.MaximumGrad()(x, y[0], y), G.MinimumGrad()(x, y, y))",
        "G.PdistGrad()(y[0, :1], x, ops.pdist(x))",
    ], Probabilities(2, 3), Normal(2, 3), grad=False),
    Case("ops.sign", NON_FINITE, grad=False),
    Case("lambda x, y: (x ^ y, x ^ 1, ops.bitwise_left_shift(x, 2))", DIVIDENDS, DIVISORS),
    *make_expression_cases("x, y", [
        f"(lambda z: {body})(ops.Complex()(x, y))" for body in (
            "(ops.angle(z), z.angle(), ops.Angle()(z))", "ops.ComplexAbs()(z)", "(z.real() * z.imag(), ops.real(z), ops.Real()(z))", "z.isreal()",
            *(f"ops.view_as_real({value})" for value in (
                "z.conj()", "z.exp()", "z.log()", "z.sqrt()", "z.sin()", "z.cosh()", "z.tanh()", "z.reciprocal()", "-z", "z.sum()", "z.cumsum(0)", "z.adjoint() @ z",
            )),
        )
    ], Normal(2, 2), Normal(2, 2)),
    # MindSpore has no gradient for these, or for the division a wrong one.
    Case("lambda x, y: (lambda z: [ops.view_as_real(t) for t in (z.sgn(), z * z + 2, z / (z + 1), z.square(), z ** 2, z.mean(), ops.ReduceProd()(z))])(ops.Complex()(x, y))", Normal(3), Normal(3), grad=False),
    Case("lambda x, y: (ops.view_as_real(ops.polar(x, y)), ops.Polar()(x, y).imag())", Positive(3), Normal(3)),
]  # fmt: skip
