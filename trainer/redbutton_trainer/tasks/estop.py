"""`EStop`, with what redbutton knows of its built-in tasks."""

from redbutton_supervisor.stops import estop
from redbutton_trainer.tasks.catalogue import profile_for


class EStop(estop.EStop):
    __doc__ = estop.EStop.__doc__
    _profile_of = staticmethod(profile_for)
