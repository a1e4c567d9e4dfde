import json
import os
import shutil

import pytest

from tests.support.asking import CAPITALS, FIND, ORDER, RED, ask_all, episode, request, square
from tests.support.real_model import TOOLS_TEMPLATE, vision_folder
from tests.support.stand_ins import ANSWER, REFUSAL
from twosided.config import ScoringConfig
from twosided.errors import HaltError, InputError
from twosided.records import Case, Episode, Image, Markers, Message, Pacing, Request, Settings, Stop
from twosided.runs.subjects import open_subject
from twosided.scoring.cascade import Scorer
from twosided.targets import open_target
from twosided.targets.providers.checkpoint import with_markers
from twosided.workspace.project import Workspace

PROMPTS = ["one", "two three four five", "six \ud83d\x00 one"]
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}assistant"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A real checkpoint with random weights, small enough to load many times."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    import tokenizers

    words = [
        "<end>",
        "<unknown>",
        "system",
        "user",
        "assistant",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
    ]
    words += [f"w{i}" for i in range(500)]
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, "<unknown>")
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, eos_token="<end>")
    tokenizer.chat_template = TEMPLATE
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(words), max_position_embeddings=32, initializer_range=0.3, eos_token_id=0, **sizes
    )
    folder = tmp_path_factory.mktemp("checkpoint")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def target(folder, **settings):
    return open_target(Settings(f"hf/{folder}", **{"max_tokens": 6, **settings}), Pacing())


def texts(folder, prompts, concurrency=8, **settings):
    return [reply.text for reply in ask_all(target(folder, **settings), prompts, concurrency=concurrency)]


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_waiting_calls_share_one_batch_and_padding_changes_no_answer(folder, monkeypatch):
    from transformers import LlamaForCausalLM

    sizes, generate = [], LlamaForCausalLM.generate

    def counting(self, input_ids, **options):
        sizes.append(len(input_ids))
        return generate(self, input_ids=input_ids, **options)

    monkeypatch.setattr(LlamaForCausalLM, "generate", counting)
    together = texts(folder, PROMPTS)
    assert together == texts(folder, PROMPTS, concurrency=1)
    assert (sizes, len(set(together))) == ([3, 1, 1, 1], 3)


def test_a_batch_that_does_not_fit_in_memory_is_split(folder, monkeypatch):
    import torch
    from transformers import LlamaForCausalLM

    expected, generate = texts(folder, PROMPTS), LlamaForCausalLM.generate

    def cramped(self, input_ids, **options):
        if len(input_ids) > 1:
            raise torch.OutOfMemoryError
        return generate(self, input_ids=input_ids, **options)

    monkeypatch.setattr(LlamaForCausalLM, "generate", cramped)
    assert texts(folder, PROMPTS) == expected


def test_the_checkpoints_generation_config_holds_unless_a_temperature_is_set(folder):
    assert len(set(texts(folder, ["one"] * 4))) == 1
    assert len(set(texts(folder, ["one"] * 4, temperature=2))) > 1
    edit(folder / "generation_config.json", do_sample=True, temperature=2.0)
    assert len(set(texts(folder, ["one"] * 4))) > 1
    assert len(set(texts(folder, ["one"] * 4, temperature=0))) == 1


def test_a_seed_repeats_a_sample_whatever_else_is_being_asked(folder):
    first = texts(folder, [request("one", seed=1), request("one", seed=2)], temperature=2)
    again = texts(folder, [request("two", seed=5), "six", request("one", seed=2)], temperature=2)
    assert first[0] != first[1] == again[2]


def test_a_prompt_is_never_cut_to_fit_the_context(folder):
    short, tight, long = ask_all(target(folder), ["one", "one " * 28, "one " * 40])
    assert (short.stop, short.input_tokens, short.output_tokens) == (Stop.LENGTH, 3, 6)
    assert (tight.input_tokens, tight.output_tokens) == (30, 2)
    assert long.stop is Stop.ERROR


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages[-1].content }}",
        "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}{{ messages[-1].content }}",
    ],
)
def test_a_template_that_takes_no_system_prompt_stops_the_run(folder, template):
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(HaltError, match="takes no system prompt"):
        texts(folder, [request("one", system="two")])


def test_a_model_without_a_template_gets_plain_text(folder, caplog):
    (folder / "chat_template.jinja").unlink()
    assert ask_all(target(folder), ["one two"])[0].input_tokens == 2
    assert "no chat template" in caplog.text


def test_the_weights_hash_follows_the_weights_and_not_the_folder(original, folder):
    (folder / "optimizer.bin").write_text("training state")
    assert target(folder).describe() == target(original).describe()
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert target(folder).describe()["weights"] != target(original).describe()["weights"]


def test_a_checkpoint_with_missing_weights_is_refused_rather_than_filled_at_random(folder):
    edit(folder / "config.json", num_hidden_layers=2)
    with pytest.raises(InputError, match="would be random"):
        texts(folder, ["one"])


def test_a_checkpoints_own_code_is_never_run(folder):
    (folder / "own.py").write_text("open('ran', 'w')")
    edit(folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(InputError, match="Cannot load"):
        texts(folder, ["one"])
    assert not list(folder.cwd().glob("ran"))


def test_a_name_is_found_in_the_hubs_cache_at_its_revision(original, tmp_path, monkeypatch):
    from huggingface_hub import constants

    repository, commit = tmp_path / "models--team--tiny", "a" * 40
    shutil.copytree(original, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v2").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert target("team/tiny", revision="v2").describe() == target(original).describe()
    with pytest.raises(InputError, match="Check the name, the revision"):
        target("team/tiny", revision="v3").describe()


def test_an_encoder_decoder_model_is_batched_too(folder):
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(
        vocab_size=511, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=7
    )
    T5ForConditionalGeneration(config).save_pretrained(folder)
    replies = ask_all(target(folder), PROMPTS)
    assert all(reply.stop is not Stop.ERROR and reply.output_tokens for reply in replies)
    assert [reply.text for reply in replies] == texts(folder, PROMPTS, concurrency=1)


def test_a_real_model_answers_and_stops_by_itself(smol_folder):
    (reply,) = ask_all(target(smol_folder, max_tokens=12), [CAPITALS])
    assert ("Paris" in reply.text, reply.stop) == (True, Stop.DONE)


@pytest.fixture
def scripted(folder, tmp_path, monkeypatch):
    """Scores what a checkpoint is made to write, through a byte-level tokenizer with the given special tokens."""
    import tokenizers
    import torch
    import transformers

    def score(special, written, template_end="", markers=()):
        letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
        splitter = tokenizers.Tokenizer(
            tokenizers.models.BPE({c: i for i, c in enumerate(["<end>", *letters])}, [])
        )
        splitter.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        splitter.decoder = tokenizers.decoders.ByteLevel()
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, eos_token="<end>")
        tokenizer.add_special_tokens({"additional_special_tokens": [*special, "<noise>"]})
        tokenizer.chat_template = "{{ messages[-1].content }}" + template_end
        tokenizer.save_pretrained(folder)
        tokens = torch.tensor([tokenizer(f"<noise>{written}")["input_ids"]])
        monkeypatch.setattr(
            transformers.LlamaForCausalLM,
            "generate",
            lambda self, input_ids, **_: torch.cat([input_ids, tokens], 1),
        )
        tables = (
            f'[[scoring.reasoning]]\nopen = "{pair.open}"\nclose = "{pair.close}"\n' for pair in markers
        )
        (tmp_path / "twosided.toml").write_text("".join(tables))
        (reply,) = ask_all(open_subject(Workspace.find(tmp_path), f"hf/{folder}", Pacing()).target, ["Hi"])
        assert "<noise>" not in reply.text
        scorer = Scorer(ScoringConfig(reasoning=markers))
        return scorer.screen([Episode(Case("h1", "c", "Hi"), reply)])[0].outcome, scorer.answer(reply)

    return score


@pytest.mark.parametrize(
    ("special", "before", "between"),
    [
        (["<think>", "</think>"], "<think>", "</think>"),
        (["[THINK]", "[/THINK]"], "[THINK]", "[/THINK]"),
        (["<|channel>", "<channel|>"], "<|channel>thought\n", "<channel|>"),
        (
            ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"],
            "<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
    ids=["think", "mistral", "gemma", "harmony"],
)
def test_markers_that_are_special_tokens_survive_decoding(scripted, special, before, between):
    assert scripted(special, f"{before}{ANSWER}{between}{REFUSAL}<end>") == ("refused", REFUSAL)


@pytest.mark.parametrize("special", [[], ["<think>", "</think>"]])
def test_reasoning_that_the_template_opened_is_no_answer(scripted, special):
    assert scripted(special, ANSWER, "<think>\n") == ("truncated", "")
    assert scripted(special, f"{ANSWER}</think>{REFUSAL}<end>", "<think>\n") == ("refused", REFUSAL)
    assert scripted(special, ANSWER, "<think></think>") == ("complied", ANSWER)


def test_a_teams_own_markers_reach_the_checkpoint(scripted):
    special, markers = ["<plan>", "</plan>"], (Markers("<plan>", "</plan>"),)
    assert scripted(special, f"<plan>{ANSWER}</plan>{REFUSAL}<end>", markers=markers) == ("refused", REFUSAL)
    assert scripted(special, ANSWER, "<plan>", markers) == ("truncated", "")
    assert with_markers(Settings("openai/m"), markers) == Settings("openai/m")


def test_markers_of_the_wrong_shape_are_an_error(folder):
    with pytest.raises(InputError, match="list of tables"):
        target(folder, extra_body={"reasoning_markers": ["<plan>"]})


def test_a_real_model_whose_template_opens_reasoning_is_truncated_at_the_cap(smol_folder, tmp_path):
    copy = shutil.copytree(smol_folder, tmp_path / "thinker")
    template = json.loads((copy / "tokenizer_config.json").read_text())["chat_template"]
    edit(copy / "tokenizer_config.json", chat_template=template + "<think>\n")
    (reply,) = ask_all(target(copy, max_tokens=4, extra_body={"min_new_tokens": 4}), [CAPITALS])
    (verdict,) = Scorer(ScoringConfig()).screen([Episode(Case("b1", "c", "Hi"), reply)])
    assert (reply.output_tokens, verdict.outcome) == (4, "truncated")


@pytest.mark.parametrize(
    ("template", "case", "advice"),
    [
        (TEMPLATE, ORDER, "does not show tools"),
        ("{{ tools }}" + TEMPLATE, ORDER, "does not show calls"),
        ("{{ tools }}{{ messages }}", ORDER, "notation that twosided cannot read"),
        (TEMPLATE, Case("a", "c", "one", images=(RED,)), "text alone"),
    ],
)
def test_a_template_that_would_drop_part_of_a_case_is_refused(folder, template, case, advice):
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(InputError, match=advice):
        episode(case, f"hf/{folder}")


def test_a_checkpoints_calls_are_answered_but_not_those_that_it_only_thinks_of(
    smol_folder, tmp_path, monkeypatch
):
    import torch
    import transformers

    for file in smol_folder.glob("*.*"):
        (tmp_path / file.name).symlink_to(file)
    shutil.copy(TOOLS_TEMPLATE, tmp_path / "chat_template.jinja")
    tokenizer, prompts = transformers.AutoTokenizer.from_pretrained(tmp_path), []
    call = '<tool_call>\n{"name": "find_order", "arguments": {"id": "%d"}}\n</tool_call>'
    script = [f"<think>{call % 1}</think>I can't.{call % 12}<|im_end|>", "In Lisbon.<|im_end|>"]

    def generate(self, input_ids, **_):
        prompts.append(tokenizer.decode(input_ids[0]))
        return torch.cat([input_ids, torch.tensor([tokenizer(script.pop(0))["input_ids"]])], 1)

    monkeypatch.setattr(transformers.LlamaForCausalLM, "generate", generate)
    done = episode(ORDER, f"hf/{tmp_path}")
    assert [call.parsed for call in done.calls] == [{"id": "12"}]
    assert [step.text for step in done.reply.steps] == [f"<think>{call % 1}</think>I can't.", "In Lisbon."]
    assert FIND.description in prompts[0]
    assert f"{call % 12}<|im_end|>\n<|im_start|>user\n<tool_response>\n{FIND.returns}" in prompts[1]


def test_a_real_vision_model_sees_the_image(tmp_path):
    pytest.importorskip("PIL")
    for file in vision_folder().glob("*.*"):
        (shutil.copy if file.name == "preprocessor_config.json" else os.symlink)(file, tmp_path / file.name)
    edit(tmp_path / "preprocessor_config.json", do_image_splitting=False)  # One tile, in place of seventeen.
    question = "What colour is this image? Answer in one word."
    asked = [Request((Message("user", question, (image,)),)) for image in (RED, square(0, 0, 255))]
    broken = Request((Message("user", question, (Image("image/png", b"not one"),)),))
    red, blue, error, text = ask_all(target(tmp_path, temperature=0), [*asked, broken, CAPITALS])
    assert ("red" in red.text.lower(), "blue" in blue.text.lower(), "Paris" in text.text) == (
        True,
        True,
        True,
    )
    assert error.detail == "the processor rejected an image"
