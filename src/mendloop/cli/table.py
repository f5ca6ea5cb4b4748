"""Every command: its code, its line in `--help`, and who may run it. Hosts' rules and MCP tools follow from it."""

from typing import Literal

HELP = {
    "Fix and prove": {
        "fix": "Take an issue to a proven pull request.",
        "verify": "Prove a range of commits, whoever wrote them.",
        "run": "Follow every open case, and take up labelled issues.",
        "relay": "Pass issues between a planner and an executor by labels.",
    },
    "Look": {
        "status": "Show what needs you, what is moving and what is done.",
        "show": "Show one case: timeline, proof, diff and cost.",
        "board": "Serve the web board.",
        "metrics": "Show what the work was worth.",
        "reviewers": "Rank who should review the change in a clone.",
    },
    "Decide": {
        "approve": "Say yes to a gate.",
        "answer": "Answer a gate in words.",
        "grant": "List, give or revoke permissions.",
        "pause": "Stop work at once: on one case, or on everything.",
        "resume": "Undo a pause.",
        "cancel": "End a case.",
    },
    "Set up": {
        "init": "Write your settings and the repository's.",
        "doctor": "Check git, the sandbox, settings, agents and forges.",
        "demo": "See a false claim caught and a real fix proven.",
        "login": "Log an agent in.",
        "install": "Add /mendloop to your own agent.",
    },
}
FROM_THE_SPECIFICATION = (
    "bootstrap-command-pack",
    "canary",
    "configure-goal",
    "content-ops",
    "issue-fix",
    "refresh-state",
    "reward-memory",
    "semantic-preference",
    "start-goal",
)
"""`--help` leaves these to the reference."""

Access = Literal[
    "person",  # denied to a host: it can grant, decide a gate, print a token or choose where data goes
    "routine",  # an MCP tool, which a host may also run without asking
    "tool",  # an MCP tool
    "shell",  # left to a host's own rules
]

COMMANDS: dict[str, tuple[str, Access]] = {
    "fix": ("work:fix", "person"),
    "run": ("work:run", "person"),
    "verify": ("verify:command", "tool"),
    "status": ("status:command", "routine"),
    "show": ("case:show", "routine"),
    "approve": ("decide:approve", "person"),
    "answer": ("decide:answer", "person"),
    "cancel": ("decide:cancel", "shell"),
    "pause": ("pause:pause_work", "shell"),
    "resume": ("pause:resume", "person"),
    "grant": ("grant:command", "person"),
    "board": ("board:board", "person"),
    "demo": ("board:demo", "shell"),
    "metrics": ("metrics:metrics", "shell"),
    "reviewers": ("reviewer_plan:reviewer_plan", "shell"),
    "init": ("setup:init", "person"),
    "doctor": ("setup:doctor", "shell"),
    "login": ("setup:login", "person"),
    "db": ("db:command", "person"),
    "install": ("host:install", "person"),
    "mcp": ("host:mcp", "shell"),
    "bootstrap-command-pack": ("host:bootstrap_command_pack", "shell"),
    "step": ("step:step", "routine"),
    "start-goal": ("step:start_goal", "tool"),
    "goal": ("goal:command", "shell"),
    "todo": ("todo:command", "shell"),
    "quota": ("quota:command", "tool"),
    "configure-goal": ("configure:configure_goal", "tool"),
    "relay init": ("relay:init", "person"),
    "relay run": ("relay:run", "person"),
    "relay install": ("relay_service:install", "person"),
    "relay start": ("relay_service:start", "person"),
    "relay stop": ("relay_service:stop", "person"),
    "relay status": ("relay_service:status", "shell"),
    "relay pause": ("pause:pause_work", "shell"),
    "relay resume": ("pause:resume", "person"),
    "relay next": ("relay_host:next_turn", "routine"),
    "relay report": ("relay_host:report", "routine"),
    "relay prompt": ("relay_host:prompt", "shell"),
    "relay hook": ("relay_host:hook_variables", "person"),
    "canary premerge": ("branch:premerge", "tool"),
    "content-ops issue-fix-intake": ("intake:workflow_plan", "shell"),
    "content-ops issue-fix-metadata-preview": ("intake:preview", "shell"),
    "issue-fix workflow-plan": ("intake:workflow_plan", "tool"),
    "issue-fix promote-discovered-issue": ("intake:promote", "tool"),
    "issue-fix feasibility": ("reports:choose_route", "tool"),
    "issue-fix pr-lifecycle": ("reports:pr_lifecycle", "tool"),
    "issue-fix outcome": ("outcome:show", "tool"),
    "issue-fix caller-repo-branch": ("branch:caller_repo_branch", "tool"),
    "issue-fix acceptance-fixture": ("branch:fixture", "shell"),
    "issue-fix repo-branch-fixture": ("branch:fixture", "shell"),
    "issue-fix reviewer-plan": ("reviewer_plan:reviewer_plan", "tool"),
    "issue-fix reviewer-request": ("reviewer_request:reviewer_request", "tool"),
    "issue-fix reviewer-feedback-inbox": ("lark_inbox:feedback_inbox", "shell"),
    "issue-fix metrics": ("metrics:metrics", "shell"),
    "issue-fix metrics-supplement": ("metrics:supplement", "shell"),
    "issue-fix repository-snapshot": ("metrics:repository_snapshot", "shell"),
    "issue-fix repository-memory-sync": ("memory:sync_index", "shell"),
    "memory": ("memory:memory", "shell"),
    "reward-memory": ("preferences:reward_memory", "shell"),
    "semantic-preference": ("preferences:semantic_preference", "shell"),
    "refresh-state": ("explore:refresh_state", "tool"),
    "explore show": ("explore:show", "shell"),
    "explore feishu-visual-configure": ("lark_kanban:configure_document", "person"),
    "lark-kanban": ("lark_kanban:lark_kanban", "shell"),
    "lark-inbox": ("lark_inbox:lark_inbox", "shell"),
}
"""By the words that call it: its `module:name` in `cli/commands`, and who may run it."""

GROUPS = {
    "relay": "Hand issues back and forth between a planner and an executor, by labels.",
    "issue-fix": "The steps of a fix, one at a time, for an agent that drives.",
    "canary": "Checks of a branch, whoever wrote it.",
    "content-ops": "An issue's intake, without its text.",
    "explore": "A goal's progress as a graph.",
}
"""The help of each group whose commands are listed one by one."""

ACCESS: dict[str, Access] = {
    **{path: level for path, (_, level) in COMMANDS.items()},
    **dict.fromkeys(("todo add", "todo list", "todo claim", "todo complete"), "tool"),
    **dict.fromkeys(("lark-kanban setup", "lark-inbox collector-install"), "person"),
}
"""An entry for a group holds for those of its commands that have none."""

PERSON_ONLY_FLAGS = (
    ("verify", "--test-command"),
    ("verify", "--install"),
    ("canary premerge", "--test-command"),
    ("goal update", "--status"),
    ("configure-goal", "--issue-fix-reviewer-notification-config"),
    ("issue-fix reviewer-request", "--notification-sinks-json"),
)
"""With one, a host's command would name the tests, allow a package, undo a pause or choose where data goes."""


def access(path: str) -> Access:
    """Of a command, named by the words that call it."""
    return ACCESS.get(path) or ACCESS[path.partition(" ")[0]]


def having(level: Access) -> list[str]:
    return [path for path, its_level in ACCESS.items() if its_level == level]


def is_tool(path: str) -> bool:
    return access(path) in ("routine", "tool")


def denied_to_hosts() -> list[str]:
    """How the command lines begin. `--format` could precede any of them."""
    return [*having("person"), "--format"]
