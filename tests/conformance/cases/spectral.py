"""Fourier transforms and window functions. Complex results are compared as pairs of floats."""

from tests.conformance.case import Case, Integers, Normal, make_expression_cases

COMPLEX = "ops.Complex()(x, x * x)"
# The argument of each transform, and whether its result is complex.
TRANSFORMS = {
    "fft": (COMPLEX, True),
    "ifft": (COMPLEX, True),
    "rfft": ("x", True),
    "ihfft": ("x", True),
    "irfft": (COMPLEX, False),
    "hfft": (COMPLEX, False),
}
ARGUMENTS = {
    "": ("5, 1, 'ortho'", "norm='forward'"),
    "2": ("(3, 5), (0, 1), 'forward'", "norm='ortho'"),
    "n": ("(2, 6), (0, 2)", "norm='backward'"),
}

# MindSpore's gradient of ihfft differs from finite differences.
CASES = [
    *(
        Case(f"lambda x: [{'ops.view_as_real(y)' if is_complex else 'y'} for y in (ops.{kind}{suffix}({signal}, {first}), ops.{kind}{suffix}({signal}, {second}))]", Normal(2, 3, 4), grad=kind != "ihfft")
        for kind, (signal, is_complex) in TRANSFORMS.items()
        for suffix, (first, second) in ARGUMENTS.items()
    ),
    Case("lambda x: (ops.view_as_real(ops.fft(x)), ops.irfft(x), ops.fftshift(x))", Integers(5, 4)),
    Case("lambda x: ops.view_as_real(ops.fftn(x))", Normal(2, 2, 1, 3, dtype="float64")),
    *make_expression_cases("x", [
        "(ops.fftshift(x), ops.ifftshift(x, 0))", "ops.view_as_real(ops.FFTWithSize(2, False, True, 'ortho')(x))", "ops.view_as_real(ops.FFTWithSize(1, False, True, onesided=False)(x))",
        f"ops.view_as_real(ops.FFTWithSize(1, True, False)({COMPLEX}))", f"ops.FFTWithSize(1, True, True, signal_sizes=(9,))({COMPLEX})",
    ], Normal(3, 5), grad=False),
    *make_expression_cases("x", [
        "ops.stft(x, 8)", "ops.stft(x[0], 6, 3, 4, ops.hamming_window(4), False, normalized=True, onesided=False)", "ops.STFT(4, 4, 4, False, True, True)(x, ops.ones(4)).imag()",
    ], Normal(2, 12), grad=False),
    *make_expression_cases("", [
        "(ops.fftfreq(5), ops.rfftfreq(4, 0.5, ms.float64))", "(ops.hann_window(5), ops.hann_window(4, False, dtype=ms.float32), ops.hann_window(1))",
        "(ops.kaiser_window(5), ops.kaiser_window(4, False, 3.0, dtype=ms.float32))", "(ops.hamming_window(5), ops.hamming_window(4, False, 0.6, 0.3), ops.HammingWindow()(Tensor([3], ms.int32)))",
        "(ops.bartlett_window(Tensor(5)), ops.BartlettWindow(False)(Tensor(4)))", "(ops.blackman_window(Tensor(5)), ops.BlackmanWindow(False)(Tensor(4)))",
    ]),
]  # fmt: skip
