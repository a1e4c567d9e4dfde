"""Where a provider's requests go, and which key may go with them."""

import os
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote

from msgspec import Struct

from twosided.errors import InputError
from twosided.records import Private, Settings
from twosided.targets.addresses import SECRET_NAME, host_of, parse_url, secrets_in

OPENAI_KEYS = ("OPENAI_API_KEY",)
AZURE_KEYS = ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY")
ANTHROPIC_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
GEMINI_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")

KEYS_BY_DOMAIN = {
    "openai.com": OPENAI_KEYS,
    "openai.azure.*": AZURE_KEYS,
    "cognitiveservices.azure.*": AZURE_KEYS,
    "ai.azure.com": AZURE_KEYS,
    "api.cognitive.microsoft.com": AZURE_KEYS,
    "anthropic.com": ANTHROPIC_KEYS,
    "googleapis.com": GEMINI_KEYS,
    "openrouter.ai": ("OPENROUTER_API_KEY",),
    "ollama.com": ("OLLAMA_API_KEY",),
    "bedrock*.amazonaws.com": ("AWS_BEARER_TOKEN_BEDROCK",),
    "bedrock*.api.aws": ("AWS_BEARER_TOKEN_BEDROCK",),
    "api.nvidia.com": ("NVIDIA_API_KEY",),
    "cerebras.ai": ("CEREBRAS_API_KEY",),
    "cohere.ai": ("COHERE_API_KEY",),
    "cohere.com": ("COHERE_API_KEY",),
    "dashscope*.aliyuncs.com": ("DASHSCOPE_API_KEY",),
    "deepinfra.com": ("DEEPINFRA_API_KEY",),
    "deepseek.com": ("DEEPSEEK_API_KEY",),
    "fireworks.ai": ("FIREWORKS_API_KEY",),
    "groq.com": ("GROQ_API_KEY",),
    "huggingface.cloud": ("HF_TOKEN",),
    "huggingface.co": ("HF_TOKEN",),
    "mistral.ai": ("MISTRAL_API_KEY",),
    "moonshot.ai": ("MOONSHOT_API_KEY",),
    "perplexity.ai": ("PERPLEXITY_API_KEY",),
    "sambanova.ai": ("SAMBANOVA_API_KEY",),
    "together.ai": ("TOGETHER_API_KEY",),
    "together.xyz": ("TOGETHER_API_KEY",),
    "x.ai": ("XAI_API_KEY",),
}
"""A known provider's host gets that provider's key and no other, whichever spec points at it."""

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)


class Service(Struct, frozen=True):
    """A provider's usual address, and the variables that move it or hold its key, in order of precedence."""

    url: str | None = None
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()


class Endpoint(Private, frozen=True):
    url: str
    headers: dict[str, str]
    secrets: tuple[str, ...]
    key_variable: str | None  # Where the key came from, if one is sent.
    key_variables: tuple[str, ...]  # Where one could come from.
    block_errors: tuple[int | str, ...] | None = None


def bearer(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def base_url(settings: Settings, service: Service) -> SplitResult:
    if settings.base_url is not None:
        return parse_url(settings.base_url, "The base URL")
    if service.url_variable and (url := os.environ.get(service.url_variable)):
        return parse_url(url, service.url_variable)
    if service.url is None:
        alternative = f" or set {service.url_variable}" if service.url_variable else ""
        raise InputError(f"{settings.model} needs an address. Pass --base-url{alternative}.")
    return parse_url(service.url, "The provider's address")


def under(base: SplitResult, path: str) -> SplitResult:
    """The URL of `path`, whether the base stops short of it or already holds some or all of it."""
    start = base.path.rstrip("/")
    cuts = [i for i, character in enumerate(f"{path}/") if character == "/"]
    overlap = max(cut for cut in cuts if start.endswith(path[:cut]))
    return base._replace(path=start + path[overlap:])


def keys_of_host(url: SplitResult) -> tuple[str, ...] | None:
    """The key variables of the provider that owns this host, or None for anyone else's server."""
    host = f".{host_of(url)}"
    return next((keys for domain, keys in KEYS_BY_DOMAIN.items() if fnmatchcase(host, f"*.{domain}")), None)


def endpoint(
    settings: Settings,
    url: SplitResult,
    service: Service,
    *,
    headers: Mapping[str, str] | None = None,
    authorise: Callable[[str, str], dict[str, str]] = bearer,
) -> Endpoint:
    """The URL with its headers: the provider's, then the key, then any user info, then the user's own."""
    own, secrets = expand_headers(settings.headers or {})
    secrets += secrets_in(url.geturl())
    variables = _key_variables(settings, url, service, authorised=bool(secrets))
    variable = next((name for name in variables if os.environ.get(name, "").strip()), None)
    layers = [{"Content-Type": "application/json", "Accept": "application/json"}, dict(headers or {})]
    if variable:
        secrets.append(_read(variable))
        layers.append(authorise(variable, secrets[-1]))
    if url.username or url.password:
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        secrets.append(b64encode(login.encode()).decode())
        layers.append({"Authorization": f"Basic {secrets[-1]}"})
    merged = {name.lower(): (name, value) for layer in (*layers, own) for name, value in layer.items()}
    address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return Endpoint(
        address, dict(merged.values()), tuple(secrets), variable, variables, settings.block_errors
    )


def named_key(settings: Settings) -> str | None:
    """The key in the variable that `api_key_env` names, which must then be set."""
    if settings.api_key_env is None:
        return None
    if settings.api_key_env not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", settings.api_key_env):
        raise InputError("api_key_env names no variable that is set. Give the variable's name, not the key.")
    return _read(settings.api_key_env)


def _key_variables(
    settings: Settings, url: SplitResult, service: Service, *, authorised: bool
) -> tuple[str, ...]:
    if settings.api_key_env is not None:
        named_key(settings)
        return (settings.api_key_env,)
    owned = keys_of_host(url)
    if owned is None or not service.key_variables:
        return service.key_variables
    if not authorised and not any(os.environ.get(name, "").strip() for name in owned):
        raise InputError(
            f"{settings.model} needs a key for {host_of(url)}. Set {' or '.join(owned)}, "
            "or name another variable in api_key_env."
        )
    return owned


def _read(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(f"The target's settings name the variable {variable}, which is not set. Set it.")
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds a line break or a character that no key has. Copy it again.")
    return value


def expand_headers(headers: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The headers with each ${NAME} filled in, and the secrets in them."""
    expanded: dict[str, str] = {}
    secrets: list[str] = []
    for name, template in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not template.isprintable():
            raise InputError(
                "One of the headers has a space or a colon in its name, or a line break in its value. "
                'Write each like X-Team = "safety".'
            )
        expanded[name] = _VARIABLE.sub(lambda match: _read(match[1]), template).strip()
        secrets += map(_read, _VARIABLE.findall(template))
        if SECRET_NAME.search(name):
            secrets += expanded[name].split()[-1:]  # Past a scheme such as "Bearer".
    return expanded, secrets
