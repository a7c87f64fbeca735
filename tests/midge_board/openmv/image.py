"""A stand-in for OpenMV's `image`."""

GRAYSCALE = 2


class Image:
    def __init__(self, width, height, pixformat):
        assert pixformat == GRAYSCALE
        self._pixels = bytearray(width * height)

    def bytearray(self):
        return self._pixels
