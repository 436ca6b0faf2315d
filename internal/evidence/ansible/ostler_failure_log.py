"""Appends each failed task and unreachable host to the file ANSIBLE_FAILURE_LOG."""

from __future__ import annotations

import json
import os
from typing import Any

import yaml
from ansible.plugins.callback import CallbackBase

# Only so much of a log is read, and one task's output must not crowd out the next host.
MAX_RECORD = 32 * 1024
ESSENTIAL = ("msg", "censored", "rc", "failed", "unreachable")


def abridged(result: dict[str, Any]) -> dict[str, Any]:
    """Returns a result with little but its messages."""
    kept = {key: result[key] for key in ESSENTIAL if key in result}
    items = result.get("results")
    if isinstance(items, list):
        kept["results"] = [abridged(i) for i in items if isinstance(i, dict) and "msg" in i]
    return kept


class CallbackModule(CallbackBase):
    """Needs no enabling, and leaves the playbook's output as it is."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "ostler_failure_log"
    CALLBACK_NEEDS_ENABLED = False

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self._append(result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        if not result._task_fields.get("ignore_unreachable"):
            self._append(result)

    def _append(self, result: Any) -> None:
        path = os.environ.get("ANSIBLE_FAILURE_LOG")
        if not path:
            return
        # By way of Ansible's own JSON, which has plain types and shows no more than the console.
        # Bytes that were not UTF-8 become "?", since YAML has no escape for them.
        plain = json.loads(self._dump_results(result._result).encode("utf-8", "replace"))
        host = json.loads(json.dumps(result._host.get_name()))
        record = yaml.safe_dump({host: plain}, default_flow_style=False)
        if len(record) > MAX_RECORD:
            record = yaml.safe_dump({host: abridged(plain)}, default_flow_style=False)
        with open(path, "a", encoding="utf-8") as log:
            log.write(record + "\n")
