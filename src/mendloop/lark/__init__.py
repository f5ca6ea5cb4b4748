"""Lark and Feishu: messages, a feedback inbox, the kanban and stage boards."""
