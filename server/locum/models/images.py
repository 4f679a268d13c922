"""Back ends get images as data, never as addresses: only the guard fetches what a client names."""

import base64
import re

from locum.domain.errors import RequestError
from locum.outbound.fetch import Fetcher, FetchFailed, FetchRefused

MAX_IMAGE_BYTES = 20 * 2**20
MAX_IMAGES = 20

_IMAGE_DATA = re.compile(r"data:[^,]{0,100};base64,[\w+/]", re.I)


def check_image_url(fetcher: Fetcher, url: str, param: str) -> None:
    """Refuses at once what can be refused without fetching."""
    if url.startswith("data:"):
        if not _IMAGE_DATA.match(url):
            raise unusable_image(
                "Its data must begin like data:image/png;base64, and go on in base64.", param
            )
        if len(url) > MAX_IMAGE_BYTES * 4 // 3 + 100:
            raise unusable_image(f"It is larger than {MAX_IMAGE_BYTES >> 20} MiB.", param)
        return
    try:
        fetcher.check(url)
    except FetchRefused as error:
        raise unusable_image(error, param) from None


async def as_data_url(fetcher: Fetcher, url: str) -> str:
    """Raises `RequestError` with the reason why the image cannot be had."""
    if url.startswith("data:"):
        return url
    try:
        fetched = await fetcher.get(url, max_bytes=MAX_IMAGE_BYTES)
    except (FetchRefused, FetchFailed) as error:
        raise unusable_image(error, "messages") from None
    return data_url(fetched.content_type, fetched.body)


def data_url(content_type: str, image: bytes) -> str:
    return f"data:{content_type};base64,{base64.b64encode(image).decode()}"


def unusable_image(cause: object, param: str) -> RequestError:
    return RequestError(f"The image cannot be used. {cause}", param=param, code="invalid_image_url")
