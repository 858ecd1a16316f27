"""Images with known motions, and scores by the definition."""

import numpy as np


def pearson(references, images):
    """As (image, reference), in float64."""
    rows = [np.reshape(frames, (len(frames), -1)).astype(float) for frames in (images, references)]
    return np.corrcoef(*rows)[: len(images), len(images) :]


def moved_blobs(motions, shape=(53, 61)):
    """Round blobs that reach beyond the frame, turned about its middle and shifted by each (x, y, radians)."""
    random = np.random.default_rng(0)
    places = random.uniform(-50, 50, (150, 2)) @ [1, 1j]
    widths, heights = random.uniform(2, 4, 150), random.normal(size=150)
    rows, columns = (np.arange(side)[:, None] - (side - 1) / 2 for side in shape)
    frames = []
    for x, y, angle in motions:
        moved = places * np.exp(1j * angle) + complex(x, y)
        down, across = (np.exp(-0.5 * (d / widths) ** 2) for d in (rows - moved.imag, columns - moved.real))
        frames.append(heights * down @ across.T)
    return np.array(frames, np.float32)
