from routing.models.kept import KeptState
from routing.models.providers import Provider
from routing.models.served import Deployment, Model
from routing.models.stored import Conversation, StoredResponse

__all__ = ["Conversation", "Deployment", "KeptState", "Model", "Provider", "StoredResponse"]
