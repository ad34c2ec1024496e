from recovery.models.accounts import Actor, Role, RoleAssignment, SetupLink, User
from recovery.models.audit import AuditEntry
from recovery.models.decisions import Claim, Proposal
from recovery.models.derived import Action, HeldReceipt, Run, SharedKey, Step
from recovery.models.lookups import Lookup
from recovery.models.policy import PolicyVersion
from recovery.models.records import StoredRecord

__all__ = [
    "Action",
    "Actor",
    "AuditEntry",
    "Claim",
    "HeldReceipt",
    "Lookup",
    "PolicyVersion",
    "Proposal",
    "Role",
    "RoleAssignment",
    "Run",
    "SetupLink",
    "SharedKey",
    "Step",
    "StoredRecord",
    "User",
]
