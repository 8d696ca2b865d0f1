"""A plain question finds its passage, in the base that was chosen and no other."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.management import ApiError, Organization
from support.tasks import COMPLETED, Stream

POLICIES = {
    "leave.md": "Employees get sixteen weeks of parental leave at full pay after a birth or an adoption.",
    "holidays.md": "Employees get thirty days of annual leave, and the company closes for two weeks in August.",
    "expenses.md": "The company reimburses employees for train tickets. Submit receipts within thirty days.",
    "laptops.md": "Employees report a lost or stolen laptop to the company's security desk at once.",
    "errors.md": "Error E-4012 on the printer means that its toner/drum unit is loose.",
    "errors-2.md": "Error E-4013 on the printer means that its paper tray is empty.",
    "kantine.md": "Die Kantine öffnet um zwölf Uhr.",
    "tokyo.md": "東京の事務所は九時に開きます。",
    "bangkok.md": "สำนักงานกรุงเทพเปิดทำการเวลาเก้าโมงเช้า",
    "canteen.md": "โรงอาหารให้บริการอาหารกลางวันฟรีแก่พนักงาน",
    "moscow.md": "Офис в Москве закрыт по пятницам.",
}
QUESTION = "How many weeks can a new parent working for the company take off?"
FACT = POLICIES["leave.md"]


def handbook(org):
    base = org.add_knowledge_base("Handbook")
    for name, text in POLICIES.items():
        base.upload(name, text.encode())
    return base


@pytest.fixture(scope="module")
def unchanging_base(portico):
    return handbook(Organization.sign_up(portico.url))


@pytest.fixture
def base(org):
    return handbook(org)


@pytest.fixture
def ask(connect_with, llm_agent, model):
    """`ask()` sends the question over A2A. It returns the model's system message and the task's documents."""
    caller = connect_with("python", llm_agent)

    def send():
        stream = Stream(caller.stream(QUESTION))
        call = model.next_call()
        call.reply("Noted.")
        assert stream.read_to_end().state == COMPLETED
        return call.system, caller.get(stream.task["id"])["metadata"].get("portico/documents", [])

    return send


def choose(org, agent, base_id):
    org.api.call("PATCH", f"/agents/{agent.slug}/a2a", {"knowledge_base": base_id})


def found(base, question):
    return [passage["document"] for passage in base.search(question)]


@pytest.mark.parametrize(
    ("question", "document"),
    [
        (QUESTION, "leave.md"),
        ("My laptop was stolen on holiday, whom do I tell?", "laptops.md"),
        ("Will the company reimburse my ticket to Lyon?", "expenses.md"),
        ("printer shows e4012 or E-4012!", "errors.md"),
        ("drum", "errors.md"),
        ("Wann offnet die KANTINE?", "kantine.md"),
        ("東京は何時から？", "tokyo.md"),  # noqa: RUF001
        ("ออฟฟิศที่กรุงเทพเปิดกี่โมง", "bangkok.md"),
        ("มีอาหารฟรีไหม", "canteen.md"),
        ("Когда закрыт офис?", "moscow.md"),
        ("toner & !(' | :* \\", "errors.md"),
    ],
)
def test_the_passage_that_answers_comes_first(unchanging_base, question, document):
    assert found(unchanging_base, question)[0] == document


@pytest.mark.parametrize("question", ["", "What is it?", "Do zebras migrate?"])
def test_a_question_that_shares_no_telling_word_finds_nothing(unchanging_base, question):
    assert found(unchanging_base, question) == []


def test_a_passage_is_found_when_every_word_is_too_common_to_rank_all_its_chunks(org):
    base = org.add_knowledge_base("Minutes")
    for word in ("budget", "hiring"):
        base.upload(f"{word}.txt", (f"{word}{' ' * 600}noted\n\n" * 1100).encode())
    base.upload("both.txt", b"The hiring budget is frozen.")
    assert base.chunks() > 2200

    assert found(base, "What is the budget for hiring?")[0] == "both.txt"


COMMON_WORDS = ["budget", "hiring", "travel", "office", "safety"]


@pytest.fixture(scope="module")
def minutes(portico):
    """Each common word is in 600 chunks. One document has all but one of them, for each."""
    base = Organization.sign_up(portico.url).add_knowledge_base("Minutes")
    for word in COMMON_WORDS:
        base.upload(f"{word}.txt", (f"{word}{' ' * 600}noted\n\n" * 600).encode())
    for word in COMMON_WORDS:
        base.upload(f"no-{word}.txt", " ".join(other for other in COMMON_WORDS if other != word).encode())
    base.upload("parking.txt", (f"parking{' ' * 600}noted\n\n" * 400).encode())
    return base


def test_a_passage_of_common_words_is_found_whichever_one_it_lacks(minutes):
    assert sorted(found(minutes, " ".join(COMMON_WORDS))) == sorted(f"no-{word}.txt" for word in COMMON_WORDS)


def test_several_common_words_beat_one_rarer_word(minutes):
    assert found(minutes, "parking, budget, hiring, travel and office")[0] == "no-safety.txt"


def test_the_passage_with_every_word_is_found_among_many_that_lack_one(org):
    base = org.add_knowledge_base("Minutes")
    base.upload("other.txt", (f"nothing{' ' * 600}noted\n\n" * 6500).encode())
    base.upload("most.txt", (f"budget hiring travel office{' ' * 600}noted\n\n" * 510).encode())
    base.upload("safety.txt", (f"safety{' ' * 600}noted\n\n" * 600).encode())
    base.upload("all.txt", " ".join(COMMON_WORDS).encode())
    assert found(base, " ".join(COMMON_WORDS))[0] == "all.txt"


def test_a2a_reads_nothing_until_a_base_is_chosen_and_then_names_its_documents(org, base, llm_agent, ask):
    system, documents = ask()
    assert FACT not in system
    assert documents == []

    choose(org, llm_agent, base.id)
    system, documents = ask()
    assert FACT in system
    assert POLICIES["errors.md"] not in system
    assert documents[0] in [{"id": each["id"], "name": "leave.md"} for each in base.documents()]
    assert {each["name"] for each in documents} == {name for name, text in POLICIES.items() if text in system}

    choose(org, llm_agent, None)
    assert FACT not in ask()[0]


def test_a_deleted_document_is_gone_from_the_next_search_and_turn(org, base, llm_agent, ask):
    choose(org, llm_agent, base.id)
    best = ask()[1][0]

    base.api.call("DELETE", f"/documents/{best['id']}")

    system, documents = ask()
    assert FACT not in system
    assert documents
    assert best not in documents
    assert found(base, "parental adoption") == []
    assert base.chunks() == len(POLICIES) - 1


def test_chat_reads_the_base_that_its_turn_names(org, base, llm_agent, model):
    def system_message(**fields):
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(org.api.call, "POST", f"/agents/{llm_agent.slug}/chat", {"text": QUESTION, **fields})
            call = model.next_call()
            call.reply("Noted.")
            assert reply.result()["text"] == "Noted."
        return call.system

    assert FACT in system_message(knowledge_base=base.id)
    choose(org, llm_agent, base.id)
    assert FACT not in system_message()


def test_a_base_never_finds_the_documents_of_another(portico, org, base):
    for owner in (org, Organization.sign_up(portico.url)):
        other = owner.add_knowledge_base("Other")
        other.upload("other.txt", b"Parents park behind the building.")

        assert found(other, QUESTION) == ["other.txt"]
        assert "other.txt" not in found(base, QUESTION)


def test_a_base_of_another_tenant_cannot_be_reached_or_chosen(org, llm_agent, unchanging_base):
    theirs, own = unchanging_base, org.add_knowledge_base("Own")
    document = theirs.documents()[0]["id"]
    attempts = [
        (404, "GET", f"/knowledge-bases/{theirs.id}/search?q=parent", None),
        (404, "GET", f"/knowledge-bases/{theirs.id}/documents", None),
        (404, "DELETE", f"/knowledge-bases/{own.id}/documents/{document}", None),
        (400, "PATCH", f"/agents/{llm_agent.slug}/a2a", {"knowledge_base": theirs.id}),
        (400, "POST", f"/agents/{llm_agent.slug}/chat", {"text": QUESTION, "knowledge_base": theirs.id}),
    ]
    for status, *request in attempts:
        with pytest.raises(ApiError) as refused:
            org.api.call(*request)
        assert refused.value.status == status, request
