from .launcher import Launcher as Launcher
from .live import LiveSimulation as LiveSimulation
from .simulation import Simulation as Simulation
