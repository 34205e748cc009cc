"""How every command gets in to Kafka, and what it says when it can't."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from agent.config.keys import KafkaConfig
from agent.config.registry import RegistryConfig
from agent.kafka.failures import Unreachable, explain, refused_token
from agent.kafka.tokens import TokenProvider, tokens_for
from models.core.errors import InputError

CONNECT_SECONDS = 10
# Azure Event Hubs wants requests to be given over 20 s, and drops connections idle for 240 s.
REQUEST_SECONDS, _IDLE_SECONDS = 25, 180
METADATA_MS = 5000  # how soon a new topic, partition or leader is noticed
_PROTOCOLS = {
    "plaintext": "PLAINTEXT",
    "tls": "SSL",
    "sasl_tls": "SASL_SSL",
    "sasl_plaintext": "SASL_PLAINTEXT",
}


def client_options(kafka: KafkaConfig) -> dict[str, Any]:
    """Return keyword arguments for any client of aiokafka, security included."""
    options: dict[str, Any] = {
        "bootstrap_servers": list(kafka.brokers),
        "client_id": "wearwatch",
        "security_protocol": _PROTOCOLS[kafka.security],
        "request_timeout_ms": REQUEST_SECONDS * 1000,
        "connections_max_idle_ms": _IDLE_SECONDS * 1000,
    }
    if "tls" in kafka.security:
        options["ssl_context"] = tls_context(kafka)
    if "sasl" in kafka.security:
        options["sasl_mechanism"] = kafka.mechanism
    if kafka.mechanism == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = TokenProvider(tokens_for(kafka))
    elif kafka.mechanism:
        options["sasl_plain_username"] = kafka.username
        options["sasl_plain_password"] = kafka.password()
    return options


def broker_options(kafka: KafkaConfig) -> dict[str, Any]:
    """Return keyword arguments for a single connection."""
    options = client_options(kafka)
    del options["bootstrap_servers"], options["connections_max_idle_ms"]
    return options


def split_address(address: str) -> tuple[str, int]:
    """Return a broker's host and port."""
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def tls_context(kafka: KafkaConfig | RegistryConfig) -> ssl.SSLContext:
    """Return whom to trust, and the client's certificate. Raises InputError."""
    try:
        context = ssl.create_default_context(cafile=kafka.ca_file)
    except OSError as error:
        raise InputError(
            f"ca_file {kafka.ca_file}: {error.strerror}. Name a file of PEM certificates."
        ) from error
    if kafka.cert_file:
        try:
            # Never None, at which OpenSSL would ask on the terminal and wait.
            context.load_cert_chain(kafka.cert_file, kafka.key_file, kafka.key_password() or "")
        except OSError as error:
            raise InputError(
                f"cert_file {kafka.cert_file} and its key can't be loaded: {error.strerror}. "
                "Both must be PEM and belong together, and an encrypted key needs "
                "key_password_env or key_password_file."
            ) from error
    return context


@asynccontextmanager
async def connect(kafka: KafkaConfig) -> AsyncIterator[AIOKafkaClient]:
    """Yield a client with connections of its own."""
    client = AIOKafkaClient(**await prompt_options(kafka), metadata_max_age_ms=METADATA_MS)
    try:
        await client.bootstrap()
        yield client
    finally:
        # Not for long, since a TLS connection to a broker that has vanished is slow to close.
        await asyncio.wait([asyncio.create_task(client.close())], timeout=1)


def reach(kafka: KafkaConfig) -> None:
    """Raise InputError, naming the cause, unless a broker lets us in."""
    asyncio.run(knock(kafka))


async def knock(kafka: KafkaConfig) -> str:
    """Do as `reach` does, and return the broker that was first.

    The clients' own bootstraps retry and then hide the cause.
    """
    options = broker_options(kafka)
    if kafka.mechanism == "OAUTHBEARER":
        await asyncio.to_thread(tokens_for(kafka).get)
    knocks = [asyncio.create_task(_knock_at(kafka, one, options)) for one in kafka.brokers]
    try:
        for done in asyncio.as_completed(knocks):
            if isinstance(outcome := await done, str):
                return outcome
        # A refusal says more than a broker that is down.
        failures = [error for one in knocks if isinstance(error := one.result(), InputError)]
        raise min(failures, key=lambda failure: isinstance(failure, Unreachable))
    finally:
        for one in knocks:
            one.cancel()


async def prompt_options(kafka: KafkaConfig) -> dict[str, Any]:
    """Return `client_options` that begin at a broker which answers now.

    A client would try one at random, and give a frozen one all the time that it has.
    """
    options = client_options(kafka)
    if len(kafka.brokers) > 1:
        with suppress(InputError):  # the client then fails as its caller expects
            options["bootstrap_servers"] = [await knock(kafka)]
    return options


async def _knock_at(kafka: KafkaConfig, address: str, options: dict[str, Any]) -> str | InputError:
    """Return the address if its broker lets us in, or else why not."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            connection = await create_conn(*split_address(address), **options)
        try:
            # A port that wants SASL lets anyone connect, and hangs up at the first question.
            answer = await connection.send(MetadataRequest([]))
        finally:
            connection.close()
    except (OSError, errors.KafkaError) as error:
        return explain(kafka, address, error)
    # aiokafka takes the refusal of a token for a welcome. The broker then tells nothing.
    return address if answer.brokers or kafka.mechanism != "OAUTHBEARER" else refused_token(address)
