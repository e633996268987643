"""The remaining functions of `mindspore.numpy`, with their dtypes for floats and integers."""

from tests.conformance.case import (
    Booleans,
    Case,
    Integers,
    Normal,
    Positive,
    Probabilities,
    make_array,
)

WITH_NAN = make_array([[1, float("nan"), 3, 2], [4, 0, -1, 7]])


def make_cases(parameters, calls, *inputs, **options):
    """Return one case for each line of `calls`, whose calls are separated by semicolons."""
    lines = (
        ", ".join(f"ms.numpy.{call.strip()}" for call in line.split(";"))
        for line in calls.strip().splitlines()
    )
    return [Case(f"lambda {parameters}: [{line}]", *inputs, **options) for line in lines]


def make_name_cases(names, *inputs, **options):
    """Return one case for each line of `names`, which are called on the inputs."""
    parameters = ", ".join("xy"[: len(inputs)])
    calls = "\n".join(
        ";".join(f"{name}({parameters})" for name in line.split())
        for line in names.strip().splitlines()
    )
    return make_cases(parameters, calls, *inputs, **options)


CASES = [
    *make_name_cases("""
        tan arcsin arccos arctan sinh cosh arcsinh arctanh
        cbrt deg2rad radians rad2deg exp2 expm1 log1p log2 log10 reciprocal
        negative positive fabs ceil trunc fix rint around round isfinite signbit isposinf isneginf
    """, Probabilities(4)),
    *make_name_cases("""
        tan arctan sinh arccosh cbrt deg2rad exp2 reciprocal
        ceil trunc fix negative invert bitwise_not signbit
        cumsum cumprod nancumsum nansum nanmean nanmax nanvar ptp max min count_nonzero sometrue
        diff ediff1d trapz gradient vander polyder polyint unique argwhere asfarray empty_like diagflat
    """, Integers(6, 4, low=1)),
    *make_name_cases("""
        arctan2 hypot logaddexp logaddexp2 true_divide float_power copysign
        remainder mod fmod floor_divide divmod heaviside less_equal not_equal isclose
    """, Positive(2, 3), Positive(3)),
    *make_name_cases("""
        gcd lcm bitwise_and bitwise_or bitwise_xor remainder fmod divmod copysign float_power heaviside
        isin in1d array_equal array_equiv setdiff1d intersect1d append
        convolve correlate polyadd polysub polymul polyval kron digitize
    """, make_array([-7, 7, 3, 6], "int32"), make_array([2, 3, 4, 7], "int32")),
    *make_name_cases("logical_and logical_or logical_xor", Booleans(4), Booleans(4)),
    *make_cases("x", "logical_not(x); cumprod(x); sometrue(x, 0, True)", Booleans(2, 3)),
    *make_cases("x", """
        var(x, 1, 1); std(x, (0, 2), keepdims=True); ptp(x, 1)
        average(x, 2, x[0, 0] + 3, True); average(x, (0, 1)); average(x, returned=True)
        cumprod(x, 1); cumsum(x, -1); count_nonzero(x, 1, True); around(x, 1)
        diff(x, 2, 2); diff(x, 1, 0, 1.0, x); ediff1d(x, [1, 2], 3); unwrap(x * 4)
        gradient(x); gradient(x, 0.5, axis=1); trapz(x, x[0, 0]); trapz(x, dx=2.0, axis=0)
        cov(x[0]); cov(x[0], x[1], False, True); cov(x[0, 0], ddof=0); cov(x[0], fweights=[1, 2, 1, 3]); corrcoef(x[0], x[1])
        moveaxis(x, (0, 1), (2, 0)); rollaxis(x, 2); rollaxis(x, 0, 3); fliplr(x); flipud(x); diagonal(x, 1, 1, 2); trace(x, 0, 1, 2)
        atleast_1d(x[0, 0, 0]); atleast_2d(x[0, 0], x); atleast_3d(x[0, 0], x[0]); broadcast_arrays(x[0], x[:, :1, :1])
        append(x, x, 1); column_stack([x[0, 0], x[0].T]); dstack([x[0], x[1]]); array_split(x, 3, 2); vsplit(x, 2); hsplit(x, [1]); dsplit(x, 2)
        dot(x, x[0].T); dot(x, x[0, 0]); inner(x, x[0]); multi_dot([x[0, 0], x[0].T, x[1], x[0].T]); kron(x[0], x[1, 0]); matrix_power(x[..., :3], 3)
        cross(x[0], x[1], axis=0); cross(x[0, :, :2], x[1, :, :2]); cross(x[0, :, :2], x[1, :, :3], axisc=0); vander(x[0, 0], 3, True); diagflat(x[0, :2, :2], -1)
        take(x, Tensor([[1, 30]])); take(x, Tensor([-1, 5]), 1, 'wrap'); take_along_axis(x, Tensor([[[2], [0], [1]]]), 2)
        apply_along_axis(lambda v: ms.numpy.outer(v, v[:2]), 1, x); apply_over_axes(ms.numpy.sum, x, (0, 2))
        polyval(x[0, 0], x[1]); polyadd(x[0, 0], x[0, 1, :2]); polymul(x[0, 0], x[0, 1]); polyder(x[0, 0], 2); polyint(x[0, 0], 2, [1, 2])
    """, Normal(2, 3, 4)),
    # MindSpore's gradients of these are 0 or NaN.
    *make_cases("x", """
        select([x > 0.5, x > 0], [x, 2 * x], 7); choose(Tensor([0, 1, 5, 0]), x); piecewise(x, [x > 1, x < -1], [lambda t: t * t, lambda t: -t])
        convolve(x[0, 0], x[0, 1, :3], 'same'); convolve(x[0, 0, :2], x[0, 1], 'valid'); correlate(x[0, 0], x[0, 1, :3], 'full'); correlate(x[0, 0, :2], x[0, 1], 'same')
        interp(x, [-1, 0, 2], x[0, 0, :3], 5, 6)
    """, Normal(2, 3, 4), grad=False),
    *make_cases("x", """
        histogram(x, 3); histogram(x, [-1, 0, 2], weights=x); histogram(x, 2, (0, 1), density=True); histogram_bin_edges(x, 2)
        histogram2d(x[0], x[1], (2, 3)); histogramdd(x.T, 2, density=True)
        searchsorted([-1, 0, 1], x, 'right'); searchsorted([1, -1], x, sorter=Tensor([1, 0])); digitize(x, [1, 0, -1], True)
        size(x); size(x, 1); isscalar(x); isscalar(1.5); array_str(x.int()); result_type(x, 1, 'int64'); promote_types(ms.int8, 'uint8')
        tril_indices_from(x); triu_indices_from(x, 1); ix_(x[0], x[1, :2])
    """, Normal(2, 6), grad=False),
    *make_cases("x", """
        nansum(x, 1, keepdims=True); nanmean(x, 0); nanvar(x, 1, ddof=1); nanstd(x); nanmax(x, 1); nanmin(x, keepdims=True); nancumsum(x, 1); array_equal(x, x, True)
    """, WITH_NAN, grad=False),
    *make_cases("x", """
        cumprod(x); nansum(x); gradient(x); isclose(x, x); average(x)
    """, Normal(3, dtype="float64"), grad=False),
    *make_cases("", """
        identity(2); tri(2, 3, 1); empty((2,)); asfarray([1], int); logspace(0, 2, 3); logspace([0, 1], 2, 2, False, 2.0, axis=1); geomspace(1, 8, 4); geomspace([1, 2], 16, 2, False)
        bartlett(4); blackman(4); hamming(4); hanning(4); hanning(1); randint(1); randint(3, 4, (2, 1))
        indices((2, 3)); indices((2, 3), sparse=True); diag_indices(2, 3); tril_indices(3, -1); triu_indices(2, 0, 3); mgrid[0:2, 1:4]; mgrid[0:1:3j]; ogrid[0:2, 0:1:2j]
        unravel_index([5, 7], (2, 3)); unravel_index(4, (2, 3), 'F'); ravel_multi_index([[0, 1], [2, 5]], (2, 3)); ravel_multi_index([[0, 1], [2, 5]], (2, 3), 'wrap', 'F')
        bincount([0, 2, 2], length=4); bincount([0, 2, 2], [0.5, 1, 2], length=3); unique(Tensor([3, 1, 3]), True); intersect1d([3, 1, 2], [2, 3, 9], return_indices=True)
    """, grad=False),
    *(
        Case(f"lambda x: [abs(y.real()) + y.imag() for y in (ms.numpy.fft.{name}(x, 4, 0), ms.numpy.fft.{name}2(x, norm='ortho'), ms.numpy.fft.{name}n(x, (4, 6), (0, 1)))]", Normal(3, 4), grad=False)
        for name in ("fft", "ifft", "rfft", "irfft", "hfft")
    ),
    Case("lambda x: (ms.numpy.fft.ihfft(x).imag(), ms.numpy.fft.ihfft2(x).imag())", Normal(3, 4), grad=False),
    *make_cases("x", "fft.fftshift(x, 0); fft.ifftshift(x); fft.fftfreq(3); fft.rfftfreq(4, 2.0)", Normal(3, 5)),
    *(Case(f"lambda x: ms.numpy.{call}", Normal(2), raises=True) for call in ("mean(x, (-1, 0))", "amax(x, initial=[1.0, 2.0])")),
]  # fmt: skip
