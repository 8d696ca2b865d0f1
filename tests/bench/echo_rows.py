"""SQL for the text that an echo call leaves. It reads the call's ids, times and reason from a row named `c`."""

QUESTION = "Summarise the third quarter for the board."
PARTS = f'[{{"text":"{QUESTION}"}}]'


def text(template: str, *values: str) -> str:
    """SQL for the template, with a value in place of each `%s`."""
    first, *rest = template.split("%s")
    return f"'{first}'" + "".join(f" || {value} || '{after}'" for value, after in zip(values, rest, strict=True))


def stamp(column: str) -> str:
    return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""


RECEIVED = text(
    '{"received":{"at":"%s","state":"working","message":{"messageId":"%s","role":"ROLE_USER","parts":' + PARTS + "}}}",
    stamp("c.accepted_at"),
    "c.message_id",
)
ARTIFACT = text(
    '{"artifact":{"artifact":{"artifactId":"response","name":"response","parts":'
    + PARTS
    + '},"append":false,"last_chunk":true}}'
)
USAGE = '"metadata":{"portico/usage":{"inputTokens":0,"outputTokens":0,"toolCalls":0,"estimated":false}}'
COMPLETED = text('{"status":{"at":"%s","state":"completed",' + USAGE + "}}", stamp("c.at"))
FAILURE_PARTS = text('[{"text":"The agent could not answer. (%s)"}]', "c.reason")
FAILED = text(
    '{"status":{"at":"%s","state":"failed","message":{"messageId":"%s","role":"ROLE_AGENT","parts":%s,'
    '"metadata":{"portico/reason":"%s"}},' + USAGE + "}}",
    *(stamp("c.at"), "c.request_id", FAILURE_PARTS, "c.reason"),
)
