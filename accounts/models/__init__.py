from accounts.models.audit import AuditEntry
from accounts.models.keys import ApiKey
from accounts.models.logins import LoginAttempt
from accounts.models.members import ManagementToken, Member
from accounts.models.revision import Revision, Watched
from accounts.models.tenants import Tenant

__all__ = ["ApiKey", "AuditEntry", "LoginAttempt", "ManagementToken", "Member", "Revision", "Tenant", "Watched"]
