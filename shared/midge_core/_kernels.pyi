"""The built module holds every kernel, and the constants that the sources export."""

from midge_core.kernels.act_corner import *  # noqa: F403
from midge_core.kernels.affine_fit import *  # noqa: F403
from midge_core.kernels.buffers import *  # noqa: F403
from midge_core.kernels.cells import *  # noqa: F403
from midge_core.kernels.crc import *  # noqa: F403
from midge_core.kernels.event_queue import *  # noqa: F403
from midge_core.kernels.labeling import *  # noqa: F403
from midge_core.kernels.lucas_kanade import *  # noqa: F403
from midge_core.kernels.obstacles import *  # noqa: F403
from midge_core.kernels.pivot import *  # noqa: F403
from midge_core.kernels.pyramid import *  # noqa: F403
from midge_core.kernels.recruit import *  # noqa: F403
from midge_core.kernels.rotation import *  # noqa: F403
from midge_core.kernels.tracks import *  # noqa: F403
from midge_core.kernels.zones import *  # noqa: F403

BUILD: str  # "native", "viper" or "cython"
KERNEL_HASH: str

def unload() -> None:
    """Only on a board: let go of the kernels of optic flow, which load again when they are next named."""
