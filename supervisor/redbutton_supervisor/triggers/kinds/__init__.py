"""The kinds of rule, one to a file. A kind is registered by joining `AnyRule`."""

from typing import get_args

from redbutton_supervisor.triggers.kinds.autoencoder import Autoencoder
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_supervisor.triggers.kinds.mixture import Mixture
from redbutton_supervisor.triggers.kinds.neighbours import Neighbours
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.kinds.paired import Paired
from redbutton_supervisor.triggers.kinds.svm import Svm
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.kinds.timed import Timed
from redbutton_supervisor.triggers.kinds.visits import Visits
from redbutton_supervisor.triggers.rule import Rule

_Measured = Network | Autoencoder | Neighbours | Svm | Mixture
AnyRule = Table | Box | Limit | Timed | Visits | Paired | _Measured

SELF_FITTING: dict[str, type[Rule]] = {
    kind.__name__.lower(): kind for kind in get_args(AnyRule) if "fit" in vars(kind)
}
"""Those that `fit --kind` offers for demonstrations with no more code than their own."""
