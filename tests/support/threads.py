"""A LangGraph database as a team has it: many healthy threads, copied from a few real ones, and three killed."""

import sqlite3
from contextlib import closing

import psycopg
from langchain_core.tools import tool

from tests.readers.langgraph.lab import ASK, email, refund

KILLED = ["killed-after-paying", "killed-before-paying", "killed-while-writing"]


@tool
def read_order(order: str) -> dict:
    """Look an order up."""
    return {"order": order, "status": "delivered"}


def read(call_id):
    return {"name": "read_order", "id": call_id, "args": {"order": "a"}}


def on(thread):
    return {"configurable": {"thread_id": thread}, "metadata": {"team": "support", "workflow_version": "3"}}


def run(lab, thread, *turns):
    lab.run(lab.agent(*turns, tools=[read_order]), config=on(thread))


def kill(lab, thread, effect, moment, *turns, value=ASK):
    build = lab.agent(*turns, tools=[read_order])
    lab.kill(effect, moment, lambda: lab.run(build, value, config=on(thread)))


def fill(lab, healthy):
    """One healthy thread in four reads the same order twice, as an agent that checks its work does."""
    stories = [[], [[read("r1")]], [[refund("a")], [email("b")]], [[read("r1")], [refund("a")], [read("r2")]]]
    for number, turns in enumerate(stories):
        run(lab, f"healthy-{number}", *turns)
    _copy(lab, [(f"healthy-{number}", f"healthy-{number % len(stories)}") for number in range(len(stories), healthy)])
    kill(lab, KILLED[0], "x", "after", [read("r1")], [refund("x")])
    kill(lab, KILLED[1], "y", "before", [refund("y")])
    kill(lab, KILLED[2], "z", "after", [refund("a")], [email("z")])


def _copy(lab, pairs):
    if lab.postgres_url:
        connection, mark = psycopg.connect(lab.postgres_url), "%s"
        tables = ["checkpoints", "checkpoint_writes", "checkpoint_blobs"]
    else:
        connection, mark, tables = sqlite3.connect(lab.database), "?", ["checkpoints", "writes"]
    with closing(connection):
        for table in tables:
            names = [column[0] for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
            values = ", ".join(mark if name == "thread_id" else name for name in names)
            copy = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE thread_id = {mark}"
            connection.cursor().executemany(copy, pairs)
        connection.commit()


def marked_read_only(draft, tool):
    """The draft as a person leaves it who knows that this tool only reads."""
    before, table, after = draft.partition(f".tools.{tool}]")
    return before + table + after.replace("# read_only", "read_only", 1)
