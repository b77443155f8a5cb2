import pytest

from cascadegate.config.source import ConfigSource
from cascadegate.errors import ConfigError

CONFIG = """
backends:
  My-Local: {api: openai, url: "http://127.0.0.1:1/v1"}
  top: {api: openai, url: "http://127.0.0.1:2/v1"}
routes:
  first: {api: chat, models: [a], ladder: [My-Local, top], gate: {min_score: 0.9}}
  second: {api: systemone, ladder: [My-Local, top]}
"""


@pytest.fixture
def load(tmp_path):
    def load(text=CONFIG, **overrides):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ConfigSource(tmp_path / "c.yaml", overrides=overrides).load()

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("min_score", "min_scor", "routes.first.gate.min_scor: unknown key"),
        ("0.9", "90", "routes.first.gate.min_score: must be less than or equal to 1"),
        ("routes:", "rotues:", "rotues: unknown key"),
        ("routes:", "_env_file: x\nroutes:", "_env_file: unknown key"),
        ("api: openai", "api: olama", "backends.My-Local.api: must be openai, systemone, embedded or encoder"),
        ('url: "http://127.0.0.1:1/v1"', "model: m", "backends.My-Local.url: is required"),
        ("http://127.0.0.1:1/v1", "localhost:1", "backends.My-Local.url: must start with http://"),
        ('api: openai, url: "http://127.0.0.1:1/v1"', "api: encoder, learn: maybe", "backends.My-Local.learn: must be"),
        ('1/v1"', '1/v1", params: {model: m}', "backends.My-Local.params: cannot set model"),
        ("[My-Local, top]", "[My-Local, tip]", "routes.first.ladder.1: no backend is named 'tip'"),
        ("[My-Local, top]", "[top, top]", "routes.first: names a backend twice"),
        ("[My-Local, top]", "[a, b, c, d, e]", "routes.first.ladder: List should have at most 4"),
        ("top: {api: openai", "top: {api: systemone", "routes.first.ladder: 'top' only answers questions"),
        ("min_score: 0.9", "band: [0.2, 0.8]", "routes.first: gate.band has no effect"),
        ("min_score: 0.9", "band: [0.8, 0.2]", "routes.first.gate.band: must be [low, high]"),
        ("min_score: 0.9", "min_score: 0.9, max_error: 0.1", "routes.first.gate: sets both min_score and max_error"),
        ("min_score: 0.9", "agree: {extract: '('}", "routes.first.gate.agree.extract: is not a valid regular"),
        ("min_score: 0.9", "agree: {judge: nobody}", "routes.first.gate.agree.judge: no backend is named"),
        ("  second:", "  first:", "line 7: 'first' appears twice"),
        ("  second:", "\tsecond:", "line 7: found character"),
    ],
)
def test_a_mistake_gets_one_message_with_the_keys_path(load, old, new, message):
    with pytest.raises(ConfigError) as raised:
        load(CONFIG.replace(old, new, 1))
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(("content", "message"), [("", "must be a mapping"), (b"\xe9\xff", "is not UTF-8")])
def test_a_file_that_is_no_config_is_named(load, content, message):
    with pytest.raises(ConfigError, match=f"c.yaml: {message}"):
        load(content)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(CONFIG.replace("\n", "\r\n").encode("utf-8-sig")) == load(CONFIG.encode("utf-16")) == load()


def test_variables_override_the_file_and_options_override_both(load, monkeypatch):
    monkeypatch.setenv("CASCADE_PORT", "9000")
    monkeypatch.setenv("CASCADE_BACKENDS__MY_LOCAL__TIMEOUT", "7")
    monkeypatch.setenv("CASCADE_ROUTES__SECOND__GATE__BAND", "[0.1, 0.9]")
    settings = load()
    assert (settings.port, settings.backends["My-Local"].timeout) == (9000, 7)
    assert (list(settings.routes), settings.routes["second"].gate.band) == (["first", "second"], (0.1, 0.9))
    assert load(port=9001).port == 9001


def test_a_message_never_repeats_a_value_that_may_be_a_key(load):
    with pytest.raises(ConfigError) as raised:
        load(CONFIG.replace('2/v1"', '2/v1", api_key_env: sk-pasted-here')).check_keys()
    assert str(raised.value).startswith("backends.top.api_key_env")
    assert "sk-pasted-here" not in str(raised.value)


def test_a_proxy_that_holds_a_key_is_not_opened_to_the_network_without_keys_of_its_own(load, monkeypatch):
    monkeypatch.setenv("TOP_KEY", "secret")
    keyed = CONFIG.replace('2/v1"', '2/v1", api_key_env: TOP_KEY')
    load(keyed).check_exposure()
    load(host="0.0.0.0").check_exposure()
    load(keyed, host="0.0.0.0", api_keys="k").check_exposure()
    with pytest.raises(ConfigError, match="CASCADE_API_KEYS"):
        load(keyed, host="0.0.0.0").check_exposure()


def test_the_built_in_routes_use_a_key_only_if_it_is_set(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    backends = ConfigSource().load().backends
    assert (backends["openai"].api_key, backends["typesafe"].api_key) == ("secret", None)
