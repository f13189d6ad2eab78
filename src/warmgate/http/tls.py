"""TLS settings for both sides."""

import ssl
from pathlib import Path

from warmgate.core.config.schema import TlsConfig
from warmgate.core.errors import SetupError


def server_context(tls: TlsConfig) -> ssl.SSLContext:
    """Session tickets are on by default, so a returning caller resumes instead of shaking hands again."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["http/1.1"])
    try:
        # The empty password keeps OpenSSL from prompting on the terminal for an encrypted key.
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        files = f"{tls.cert_file} and {tls.key_file}" if tls.key_file else tls.cert_file
        raise SetupError(
            f"Cannot load a PEM certificate and its unencrypted key from {files}: {error}"
        ) from None
    return context


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts `ca_file` alone if it is given, and the system's authorities otherwise."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SetupError(f"Cannot load the certificate authority {ca_file}: {error}") from None
    context.set_alpn_protocols(["http/1.1"])
    return context
