"""The contenders, each in front of all of a bench's upstreams."""

from ..overhead.contenders.smg import Smg
from ..overhead.contenders.warmgate import WarmgatePool

AUTO = WarmgatePool("auto")
ROUND_ROBIN = WarmgatePool("round-robin", strategy="weighted")
HEDGED = WarmgatePool("hedged", hedge=True)
SMG = Smg()
