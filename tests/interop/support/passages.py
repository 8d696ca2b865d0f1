"""What a knowledge base makes of a file."""


def only_passage(base, name, content, question):
    """The text of the one passage that the question finds."""
    base.upload(name, content)
    (passage,) = base.search(question)
    return passage["text"]


def lines_of(text):
    return [line for line in text.splitlines() if line]
