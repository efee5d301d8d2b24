"""Names that nobody can buy, written without separators. MAILWARD_RESERVED_NAMES adds to them."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# RFC 2142, the names that certificate authorities write to, and mail infrastructure.
ROLES = _names("""
    abuse ftp hostmaster info marketing news noc postmaster sales security support usenet uucp webmaster www
    admin administrator ssladmin ssladministrator sslwebmaster sysadmin root
    autoconfig autodiscover autoreply autoresponder bounce bounces complaints daemon dkim dmarc dmarcreports
    domainkey donotreply feedback imap listserv mailer mailerdaemon mailserver majordomo mtasts nobody noreply
    phishing returnpath smtp spam subscribe tlsreports undisclosedrecipients unsubscribe
""")

PLATFORM_NAMES = _names("""
    account accounts announcements billing compliance contact customercare customerservice customersupport
    dashboard helpdesk invoices legal login moderator newsletter notification notifications official operator
    password passwordreset payments privacy quarantine register settings signin signup staff superuser
    supportteam securityteam system verification verify webhook webhooks
""")

# Reserved as any word of a name, since paypal_billing misleads as much as paypal does.
PROTECTED_BRANDS = _names("""
    mailward arinova amazon anthropic chatgpt cloudflare facebook github gmail google icloud instagram
    linkedin mastercard microsoft netflix openai paypal whatsapp youtube
""")

# Innocent inside longer words (Scunthorpe), so only as whole words.
PROFANE_WORDS = _names("bastard cock cunt cunts dick nazi piss porn pussy rapist shit slut twat wanker whore")

PROFANE_PARTS = _names("asshole bitch bullshit dickhead faggot fuck nigger shithead")
