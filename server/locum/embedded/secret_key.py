from msgspec.structs import replace

from locum.domain.ids import new_id
from locum.embedded.data_folder import kept_secret
from locum.settings import Settings


def with_secret_key(settings: Settings) -> Settings:
    """For an embedded database, one is made and kept beside it. With any other, it must be given."""
    if settings.secret_key or settings.database_url:
        return settings
    return replace(
        settings, secret_key=kept_secret(settings.data_folder, "secret-key", lambda: new_id("", 48))
    )
