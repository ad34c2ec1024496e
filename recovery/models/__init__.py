from recovery.models.accounts import Actor, Authenticator, Role, RoleAssignment, SetupLink, User
from recovery.models.audit import AuditEntry, Head, Leaf, Log, Opening, Unsealed
from recovery.models.bulk import BulkItem, BulkJob
from recovery.models.decisions import Claim, IssuedGrant, Proposal
from recovery.models.derived import Action, HeldReceipt, Run, SharedKey, Step
from recovery.models.drills import Drill, Release, TrialWorkflow
from recovery.models.exports import Export, ExportPart
from recovery.models.imports import Sighting, Source, Upload, UploadPart
from recovery.models.live import Holder, Uptime
from recovery.models.lookups import DestinationState, Lookup, ProbeErrand, Slot
from recovery.models.notifications import Channel, Message, Notice, QueueName, Subscription, Topic
from recovery.models.operations import Counter, StoreState
from recovery.models.policy import PolicyVersion
from recovery.models.records import StoredRecord
from recovery.models.retention import LegalHold
from recovery.models.summaries import Tally, Term
from recovery.models.teamwork import Comment, Presence, SavedFilter
from recovery.models.tokens import Token
from recovery.models.webhooks import Delivery, Event, Webhook

__all__ = [
    "Action",
    "Actor",
    "AuditEntry",
    "Authenticator",
    "BulkItem",
    "BulkJob",
    "Channel",
    "Claim",
    "Comment",
    "Counter",
    "Delivery",
    "DestinationState",
    "Drill",
    "Event",
    "Export",
    "ExportPart",
    "Head",
    "HeldReceipt",
    "Holder",
    "IssuedGrant",
    "Leaf",
    "LegalHold",
    "Log",
    "Lookup",
    "Message",
    "Notice",
    "Opening",
    "PolicyVersion",
    "Presence",
    "ProbeErrand",
    "Proposal",
    "QueueName",
    "Release",
    "Role",
    "RoleAssignment",
    "Run",
    "SavedFilter",
    "SetupLink",
    "SharedKey",
    "Sighting",
    "Slot",
    "Source",
    "Step",
    "StoreState",
    "StoredRecord",
    "Subscription",
    "Tally",
    "Term",
    "Token",
    "Topic",
    "TrialWorkflow",
    "Unsealed",
    "Upload",
    "UploadPart",
    "Uptime",
    "User",
    "Webhook",
]
