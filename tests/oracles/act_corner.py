"""ACT-CORNER as the paper and docs/kernels.md put it, with no folding, heap or packing."""

import cv2
import numpy as np


def perceptron_shift(frame, x, y, weights):
    """Section II-A: 25 horizontal and 25 vertical Sobel gradients and a bias in, a shift within ±10 out."""
    gradients = [cv2.Sobel(frame, cv2.CV_64F, *order)[y - 2 : y + 3, x - 2 : x + 3] for order in ((1, 0), (0, 1))]
    inputs = np.append(gradients, 1)
    return [int(np.clip(np.floor(inputs @ row / 4096), -10, 10)) for row in np.reshape(weights[:102], (2, 51))]


def corner_score(pixels, x, y):
    gradients = [
        (pixels[v][u + 1] - pixels[v][u - 1], pixels[v + 1][u] - pixels[v - 1][u])
        for u in (x - 1, x + 1)
        for v in (y - 1, y + 1)
    ]
    (xx, xy), (_, yy) = (np.array(gradients).T @ np.array(gradients)).tolist()
    return (xx // 8) * (yy // 8) - (xy // 8) ** 2 - ((xx + yy) // 32) ** 2


def contrast(pixels, x, y):
    return (sum((pixels[y + side][x + 1] - pixels[y - side][x - 1]) ** 2 for side in (-1, 1)) // 8) ** 2


def refined_pool(frame, weights):
    """The (score, x, y) of the pool's places after refinement, and whether equal scores left a choice open."""
    height, width = frame.shape
    pixels, pool, scores_seen = frame.tolist(), [(0, 0, 0)] * 31, []
    for row in range(5):
        for column in range(5):
            x, y = (4 + (2 * i + 1) * (side - 8) * 6554 // 65536 for i, side in ((column, width), (row, height)))
            steered_at = 0
            for _ in range(15):
                score, shift = corner_score(pixels, x, y), weights[102:]
                if contrast(pixels, x, y) >= min(pool)[0] < score:
                    scores_seen.append((score, x, y))
                    pool.remove(min(pool))
                    pool.append((score, x, y))
                    if score // 2 > steered_at:
                        steered_at, shift = score, perceptron_shift(frame, x, y, weights)
                x, y = 4 + (x + shift[0] - 4) % (width - 8), 4 + (y + shift[1] - 4) % (height - 8)
    tied = len({place for place in scores_seen if place[0] == min(pool)[0]}) > 1
    nudges = ((0, 0), (2, 0), (0, 2), (-2, 0), (0, -2))
    tried = [[(corner_score(pixels, x + u, y + v), x + u, y + v) for u, v in nudges] for score, x, y in pool if score]
    return [max(places, key=lambda place: place[0]) for places in tried], tied


def allowed_and_required(pool):
    """The kernel may suppress overlapping places in any order. A place with no stronger overlap survives all orders."""
    peaks = {a for a in pool if not any(b != a and b[0] >= a[0] and overlap(a[1:], b[1:]) for b in pool)}
    required = {a for a in peaks if sum(b[0] >= a[0] for b in set(pool)) <= 25}
    return {place[1:] for place in pool}, {place[1:] for place in required}


def overlap(a, b):
    return max(abs(a[0] - b[0]), abs(a[1] - b[1])) <= 3
