from scipy.fft import next_fast_len

from denoisers.linalg.fft_length import fast_length


def test_it_is_scipys_length():
    lengths = [*range(1, 2100), *range(2100, 2**29, 999_983)]
    assert all(fast_length(n) == next_fast_len(n, real=True) for n in lengths)
