from accounts.models.keys import ApiKey
from accounts.models.revision import Revision, Watched
from accounts.models.tenants import Tenant

__all__ = ["ApiKey", "Revision", "Tenant", "Watched"]
