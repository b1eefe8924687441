from routing.models.kept import KeptState
from routing.models.providers import Provider
from routing.models.served import Deployment, Model

__all__ = ["Deployment", "KeptState", "Model", "Provider"]
