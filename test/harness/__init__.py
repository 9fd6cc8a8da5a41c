"""Throwaway MySQL and PostgreSQL servers, and the means to drive mysql_cdc between them. See docs/testing.md."""

from .cdc import Cdc
from .mysql import MySQLDatabase, MySQLServer
from .postgres import PostgresDatabase, PostgresServer
from .system import REPOSITORY, free_port, poll

__all__ = [
    "REPOSITORY",
    "Cdc",
    "MySQLDatabase",
    "MySQLServer",
    "PostgresDatabase",
    "PostgresServer",
    "free_port",
    "poll",
]
