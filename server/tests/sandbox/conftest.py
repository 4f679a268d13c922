from contextlib import AsyncExitStack

import pytest

from locum.sandbox.kernel import Kernel
from locum.sandbox.limits import Limits
from locum.settings import Settings
from locum.store.database import Database
from locum.tools.code_interpreter import Interpreter
from tests.sandbox.helpers import Project


@pytest.fixture
async def start_kernel(environment):
    async with AsyncExitStack() as stack:

        async def start(**settings):
            kernel = await Kernel.start(environment, Limits.of(Settings(**settings)))
            stack.push_async_callback(kernel.close)
            return kernel

        yield start


@pytest.fixture
async def kernel(start_kernel):
    return await start_kernel()


@pytest.fixture(scope="session")
def sandbox_database(cluster):
    return cluster.migrated_database()


@pytest.fixture
async def project(sandbox_database):
    async with Database.open(sandbox_database) as db:
        yield await Project.create(db)


@pytest.fixture
async def replica(project, environment):
    """Makes interpreters that share only the database."""
    async with AsyncExitStack() as stack:

        def start(**settings):
            interpreter = Interpreter(project.db, Settings(**settings))
            stack.push_async_callback(interpreter.close)
            return interpreter

        yield start


@pytest.fixture
def interpreter(replica):
    return replica()
