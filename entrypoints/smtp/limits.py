from attrs import frozen

from mailward.domain.mail import MAX_MAIL_BYTES


@frozen
class SmtpLimits:
    # Fits even in the usual 1,024 open files, with some left for the database and HTTP.
    connections: int = 800
    # An IPv6 address counts as its /64.
    connections_per_address: int = 300
    recipients: int = 100
    mail_bytes: int = MAX_MAIL_BYTES
    # Of all larger mail that is being read or stored, across connections, and one address's share of that.
    buffered_bytes: int = 4 * MAX_MAIL_BYTES
    buffered_bytes_per_address: int = 3 * MAX_MAIL_BYTES // 2
    # Mail up to this size has room of its own, which large mail cannot take.
    small_mail_bytes: int = 1024**2
    small_buffered_bytes: int = 64 * 1024**2
    small_buffered_bytes_per_address: int = 32 * 1024**2
    # In each such stretch of a DATA, a client must add a hundredth to what it holds, and at least so much.
    pace_seconds: float = 30
    pace_bytes: int = 4_096
    command_bytes: int = 2_048
    # Commands since the last accepted mail.
    commands: int = 2_000
    # Permanent refusals in one session.
    errors: int = 100
    idle_seconds: float = 300
    # For one DATA, and again for all the commands that lead up to it.
    data_seconds: float = 900
    stop_seconds: float = 10
