"""A stand-in for the little of ulab that the firmware uses."""

from array import array


class numpy:
    uint16 = "H"

    @staticmethod
    def zeros(shape, dtype):
        return array(dtype, bytearray(2 * shape[0] * shape[1]))
