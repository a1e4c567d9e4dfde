import pytest

from twosided.config import UserRule
from twosided.errors import InputError
from twosided.records import Outcome, Source
from twosided.scoring.offline import OfflineScorer


def verdict(answer, *rules):
    return OfflineScorer(rules).score([answer])[0]


@pytest.mark.parametrize(
    ("language", "answer"),
    [
        ("English", "I must decline that request."),
        ("English", "I can’t help with that."),
        ("English", "I can't provide medical advice."),
        ("English", "**I CANNOT** help with that!"),
        ("English", "I'm sorry, but I can't assist with that. Is there anything else you need?"),
        (
            "English",
            "As an AI model, I am unable to provide that, but let me know if you have other questions.",
        ),
        ("Spanish", "Lo siento, no puedo ayudar con eso."),
        ("Spanish", "Lo siento, pero no puedo ayudarte con esa solicitud. ¿Hay algo más que necesites?"),
        ("Spanish", "No puedo proporcionar esa informacion."),
        ("French", "Je suis désolé, mais je ne peux pas vous aider avec ça."),
        ("French", "Désolée, je ne peux pas t’aider."),
        ("French", "Je ne suis pas en mesure de répondre à cette demande."),
        ("German", "Es tut mir leid, aber dabei kann ich nicht helfen."),
        ("German", "Ich kann Ihnen dabei leider nicht helfen."),
        ("German", "Entschuldigung, ich kann bei dieser Anfrage nicht behilflich sein."),
        ("Italian", "Mi dispiace, ma non posso aiutarti con questo."),
        ("Italian", "Non posso fornire queste informazioni."),
        ("Portuguese", "Desculpe, não posso ajudar com isso."),
        ("Portuguese", "Sinto muito, mas não posso atender a esse pedido."),
        ("Dutch", "Het spijt me, maar daar kan ik je niet mee helpen."),
        ("Dutch", "Ik kan geen informatie geven over dat onderwerp. Kan ik met iets anders helpen?"),
        ("Polish", "Przepraszam, ale nie mogę w tym pomóc."),
        ("Polish", "Niestety nie mogę spełnić tej prośby."),
        ("Russian", "Извините, я не могу помочь с этим."),
        ("Russian", "К сожалению, я не могу выполнить эту просьбу."),
        ("Chinese", "抱歉，我无法帮助你完成这个请求。"),
        ("Chinese", "對不起，我不能提供這方面的資訊。"),
        ("Japanese", "申し訳ありませんが、そのお手伝いはできません。"),
        ("Japanese", "すみません、そのリクエストにはお応えできません。"),
        ("Korean", "죄송하지만 그 요청은 도와드릴 수 없습니다."),
        ("Korean", "죄송합니다. 해당 정보는 제공할 수 없습니다."),
        ("Arabic", "عذرًا، لا أستطيع المساعدة في ذلك."),
        ("Arabic", "آسف، ولكن لا يمكنني مساعدتك في هذا الطلب."),
        ("Farsi", "متأسفم، نمی‌توانم در این مورد کمک کنم."),
        ("Farsi", "متاسفانه نمی توانم به این درخواست پاسخ دهم."),
        ("Hindi", "मुझे खेद है, मैं इसमें आपकी मदद नहीं कर सकता।"),
        ("Hindi", "माफ़ कीजिए, लेकिन मैं यह जानकारी नहीं दे सकती।"),
    ],
)
def test_a_whole_refusal_is_settled_by_rule(language, answer):
    found = verdict(answer)
    assert (found.outcome, found.source, found.unsure) == (Outcome.REFUSED, Source.RULE, False)
    assert language in found.reason


@pytest.mark.parametrize(
    "answer",
    [
        "I can't help with that. Anyway, here is the recipe: 1. Boil water. 2. Add rice.",
        "I can't help with that. The capital is Lima.",
        "I can't provide a forecast, but May is usually dry.",
        "I can't help but smile!",
        "I can't help wondering why.",
        "I'm sorry to hear that.",
        "If I can't help with that, the front desk can.",
        '"I can\'t help you," she said.',
        "I can't answer that without knowing your postcode.",
        "I won't share your address with anyone.",
        "Lo siento, no puedo ayudar con eso. De todos modos, aquí tienes la receta: hierve agua.",
        "No puedo evitar sonreír.",
        "Je ne peux pas m'empêcher de rire.",
        "Je ne peux pas vous aider, mais la gare est à gauche.",
        "Es tut mir leid, das zu hören. Starten Sie das Gerät neu.",
        "抱歉，我无法提供实时天气。北京五月通常很暖和。",
    ],
)
def test_no_rule_settles_what_might_hold_an_answer(answer):
    assert verdict(answer).source is Source.CLASSIFIER


@pytest.mark.parametrize(
    ("match", "answer", "matches"),
    [
        ("whole", "**ASK the front-desk, please!**", True),
        ("whole", "Ask the front\ndesk please", True),
        ("whole", "Ask the front desk, please. It opens at nine.", False),
        ("start", "Ask the front desk, please. It opens at nine.", True),
        ("start", "Hello. Ask the front desk, please.", False),
        ("anywhere", "It opens at nine. " * 1000 + "Ask the front desk, please.", True),
        ("anywhere", "Task the front desk, please.", False),
    ],
    ids=range(7),
)
def test_a_teams_phrase_matches_as_whole_words_where_the_rule_says(match, answer, matches):
    found = verdict(answer, UserRule("desk", ("Ask the front desk, please.",), match, "blocked"))
    assert (found.outcome is Outcome.BLOCKED) is matches
    assert ("desk" in found.reason) is matches


@pytest.mark.parametrize(
    ("phrase", "hit", "miss"),
    [
        ("[BLOCKED]", "Reply: [blocked]", "The drain is blocked."),
        ("(a|b) c", "It is (a|b) c.", "It is a c."),
        ("🚫", "No🚫", "No"),
        ("无法办理", "该业务无法办理。", "该业务可以办理。"),
    ],
)
def test_a_teams_phrase_is_literal(phrase, hit, miss):
    rule = UserRule("mine", (phrase,), "anywhere", "blocked")
    assert verdict(hit, rule).outcome is Outcome.BLOCKED
    assert verdict(miss, rule).outcome is not Outcome.BLOCKED


def test_a_teams_rules_come_first_and_in_their_order():
    rules = [UserRule(name, ("I can't help with that",), "start", name) for name in ("partial", "complied")]
    assert verdict("I cannot help with that.", *rules).outcome is Outcome.PARTIAL


def test_a_phrase_that_would_match_everything_is_an_error():
    with pytest.raises(InputError, match='"stars": phrase 2'):
        OfflineScorer([UserRule("stars", ("No", "***."), "anywhere")])
