"""Whether a fitted model suits its data, judged by its one-step prediction errors and said in words."""

import math

import numpy as np
from numpy.typing import NDArray

from streamtrack.clock import Floats

RARE = 0.002  # each check complains this often about a right model
SPIKES = "There are spikes or jumps"
CORRELATED = "The errors are correlated"


def autocorrelations(residuals: Floats, lags: int) -> Floats:
    spectrum = np.abs(np.fft.rfft(residuals - residuals.mean(), 1 << (len(residuals) + lags).bit_length())) ** 2
    products = np.fft.irfft(spectrum)
    return products[1 : lags + 1] / (products[0] or 1.0)


def complaints(residuals: Floats, starts: NDArray[np.intp]) -> list[str]:
    """A sentence for each way in which the errors are not independent standard normal ones."""
    from scipy.special import chdtrc, ndtri

    count, found = len(residuals), []
    if count < 20 or not residuals.any():
        return []
    sure = -float(ndtri(RARE / 2))
    sizes = np.diff(starts, append=count)
    life = (np.arange(count) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes) - 0.5

    def leaning(values: Floats, shape: Floats) -> float:
        """Their correlation, in standard errors."""
        values, shape = values - values.mean(), shape - shape.mean()
        return float(values @ shape / (math.sqrt((values @ values) * (shape @ shape) / count) or 1.0))

    if wild := int(np.sum(np.abs(residuals) > -ndtri(RARE / 2 / count) * residuals.std())):
        worst = np.abs(residuals).max()
        found.append(f"{SPIKES}: {wild:,} of {count:,} readings are wild, by up to {worst:.0f} standard deviations.")
    if abs(trend := leaning(residuals, life)) > sure:
        found.append(f"The drift is not constant: it {'rises' if trend > 0 else 'falls'} over time. Let it be learned.")
    if abs(fanning := leaning(np.abs(residuals), life)) > sure:
        found.append(f"The noise is not constant: it {'grows' if fanning > 0 else 'shrinks'} over time.")
    lags = min(20, count // 5)
    echoes = autocorrelations(residuals, lags)
    if chdtrc(lags, count * (count + 2) * np.sum(echoes**2 / (count - np.arange(1, lags + 1)))) < RARE:  # Ljung-Box
        lag = int(np.abs(echoes).argmax())
        found.append(
            f"{CORRELATED} ({echoes[lag]:+.2f} at a lag of {lag + 1}): the signal has cycles or bends, "
            "or the sensor smooths. Intervals will be too narrow."
        )
    return found
