"""Every table of the settings, for `doctor` and for the reference."""

from mendloop.agents.settings import AgentSettings
from mendloop.fix.settings import FixSettings
from mendloop.kernel.quota import BudgetSettings
from mendloop.kernel.settings import Section
from mendloop.lark.settings import LarkSettings
from mendloop.memory.settings import MemorySettings
from mendloop.notify.settings import NotifySettings
from mendloop.process.settings import SandboxSettings
from mendloop.proof.bounds import BoundsSettings
from mendloop.proof.settings import TestSettings
from mendloop.relay.settings import RelaySettings
from mendloop.reviewers.settings import ReviewerSettings
from mendloop.runner.settings import RunSettings, StorageSettings

SECTIONS: dict[str, type[Section]] = {
    "tests": TestSettings,
    "bounds": BoundsSettings,
    "agent": AgentSettings,
    "sandbox": SandboxSettings,
    "budget": BudgetSettings,
    "fix": FixSettings,
    "run": RunSettings,
    "storage": StorageSettings,
    "reviewers": ReviewerSettings,
    "notify": NotifySettings,
    "memory": MemorySettings,
    "relay": RelaySettings,
    "lark": LarkSettings,
}
