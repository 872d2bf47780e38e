from scipy.fft import next_fast_len

from denoisers.linalg.fft_length import fast_length


def test_it_is_scipys_length():
    assert all(fast_length(n) == next_fast_len(n, real=True) for n in range(1, 2100))
    assert all(n <= fast_length(n) <= 1.04 * n for n in range(2100, 10**6, 997))
