"""What people write around a question. A sentence that is much like one of these asks nothing."""

import re

LIKENESS = 0.6

COURTESIES = (
    "Hello,",
    "Hi there,",
    "Hi team,",
    "Good afternoon,",
    "Dear Sir or Madam,",
    "Dear customer support,",
    "To whom it may concern,",
    "I hope you are well.",
    "I hope this email finds you well.",
    "Sorry to trouble you.",
    "Apologies if this has been asked before.",
    "I have a question.",
    "Quick question",
    "Can you help me?",
    "Please help.",
    "Please advise.",
    "Urgent",
    "I searched your website and could not find the answer.",
    "I have been your customer for many years.",
    "Any help would be appreciated.",
    "Please get back to me as soon as possible.",
    "Let me know as soon as possible.",
    "Any advice?",
    "Let me know.",
    "I look forward to hearing from you.",
    "Thanks!",
    "Thank you for your help.",
    "Many thanks in advance.",
    "That worked, thank you.",
    "Have a nice day.",
    "Kind regards,",
    "Best wishes,",
    "Best,",
    "Cheers,",
    "Yours sincerely,",
    "Sent from my iPhone",
    "Sent from my phone",
    "This message is confidential and meant only for its recipient.",
    "If you received this message in error, please notify the sender and delete it.",
    "Please consider the environment before printing this email.",
)

_POLITE_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a advance afternoon again all amazing and answer appreciate appreciated are awesome best brilliant
        bye cheers clear d day dear evening excellent fantastic fast fine for good got great have hello help
        helped helpful helps hey hi how i in information is it kind know lot lovely m makes many morning much
        needed nice noted now ok okay perfect quick really regards reply response s sense so sorted sounds
        super team thank thanks that the there this to understood very was weekend what wishes wonderful
        worked works you your""",
    )
)


def is_courtesy(sentence: str) -> bool:
    """By its words, since "Great, that helps!" is like none of the above, and there may be no model."""
    return sentence in COURTESIES or _POLITE_WORDS.issuperset(re.findall(r"\w+", sentence.casefold()))
