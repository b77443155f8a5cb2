from cascadegate.backends.adapters.chat_over_questions import ChatOverQuestions
from cascadegate.backends.adapters.questions_over_chat import QuestionsOverChat
from cascadegate.backends.backend import Backend
from cascadegate.backends.embedded.engine import EmbeddedEngine
from cascadegate.backends.encoder import EncoderEngine, ShelfFactory
from cascadegate.backends.remote import RemoteEngine
from cascadegate.backends.transport import Transport
from cascadegate.config.backends import BackendConfig, EmbeddedBackend, EncoderBackend
from cascadegate.errors import ConfigError


def build_backend(
    name: str, config: BackendConfig, transport: Transport, reply_bytes: int, shelf: ShelfFactory | None
) -> Backend:
    if isinstance(config, EncoderBackend):
        encoder = EncoderEngine(name, config, shelf)
        chat = ChatOverQuestions(encoder, config.params)
        return Backend(name, config, {"systemone": encoder, "chat": chat}, encoder.loader)
    if isinstance(config, EmbeddedBackend):
        model = EmbeddedEngine(config)
        questions = QuestionsOverChat(model, config)
        return Backend(name, config, {"chat": model, "completions": model, "systemone": questions}, model.loader)
    try:
        remote = RemoteEngine(config, transport, reply_bytes)
    except (ValueError, OSError) as error:
        problem = type(error).__name__
        raise ConfigError(
            f"backends.{name}.url: it, or a proxy or CA bundle variable, is unusable ({problem})"
        ) from None
    if config.api == "systemone":
        return Backend(name, config, {"systemone": remote, "chat": ChatOverQuestions(remote, config.params)})
    questions = QuestionsOverChat(remote, config)
    return Backend(name, config, {"chat": remote, "completions": remote, "responses": remote, "systemone": questions})
