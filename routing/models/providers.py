import os
import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from accounts.encrypted import encrypted
from accounts.keyring import keyring
from accounts.models import Tenant, Watched
from accounts.validators import list_of_text
from protocols.formats import Format
from routing import validators
from routing.presets import NO_PRESET, PRESETS, Preset

KEY_CONTEXT = b"provider key"
_VERSION = re.compile(r"/v\d\w*(/|$)")
host_label = RegexValidator(r"\A[A-Za-z0-9-]+\Z", "Use letters, digits and hyphens.")


def preset_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in PRESETS]


@encrypted("encrypted_key", lambda provider: KEY_CONTEXT)
class Provider(Watched):
    name = models.CharField(max_length=100, unique=True)
    preset = models.CharField(max_length=40, blank=True, choices=preset_choices)
    base_url = models.CharField(
        "base URL", max_length=500, blank=True, validators=[validators.base_url], help_text="Default: the preset's."
    )
    formats = models.JSONField(
        default=list, blank=True, validators=[validators.list_of_formats], help_text="Default: the preset's."
    )
    region = models.CharField(max_length=40, blank=True, validators=[host_label], help_text="On Bedrock and Vertex.")
    project = models.CharField(
        max_length=64, blank=True, validators=[host_label], help_text="Vertex's project, or the Azure resource's name."
    )
    encrypted_key = models.TextField(blank=True, editable=False)
    dedicated_to = models.ForeignKey(
        Tenant,
        models.PROTECT,
        null=True,
        blank=True,
        help_text="Only this tenant uses the provider, and may name files and other things that it holds.",
    )
    allowed_fields = models.JSONField(
        default=list,
        blank=True,
        validators=[list_of_text],
        help_text='Guarded request fields that callers may send it, such as ["service_tier"].',
    )

    _key_given = False  # to this instance, and so for the address that it has now

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for name in ("region", "project"):
            in_address = f"{{{name}}}" in self.defaults.base_url and not self.base_url
            if (in_address or name in self.defaults.needs) and not getattr(self, name):
                raise ValidationError({name: f"The preset {self.preset} needs this."})
        known = self.defaults.formats
        if self.defaults.needs and type(self.formats) is list and any(name not in known for name in self.formats):
            raise ValidationError({"formats": f"The preset {self.preset} speaks only {', '.join(known)}."})
        if not self.address:
            raise ValidationError({"base_url": "Give a base URL, or a preset that has one."})
        if not self.formats and not self.defaults.formats:
            raise ValidationError({"formats": f"Give a preset, or some of these formats: {', '.join(Format)}."})
        if self.encrypted_key and not self._key_given:
            saved = Provider.objects.filter(pk=self.pk).first()
            if saved and saved.address != self.address:
                raise ValidationError({"api_key": "The address changes, so give the key again."})

    @property
    def defaults(self) -> Preset:
        return PRESETS.get(self.preset, NO_PRESET)

    @property
    def address(self) -> str:
        # A variable that ends in a slash, followed by a path, makes two.
        return re.sub(r"(?<!:)//+", "/", self.base_url).rstrip("/") or self._preset_address

    @property
    def at_own_address(self) -> bool:
        return self.address == self._preset_address

    @property
    def _preset_address(self) -> str:
        pattern = self.defaults.regional_urls.get(self.region, self.defaults.base_url)
        return pattern.format(region=self.region, project=self.project)

    @property
    def spoken_formats(self) -> list[Format]:
        return [Format(name) for name in self.formats] or self.defaults.formats

    def address_for(self, format: Format) -> str:
        """OpenAI's paths start after the version; the others' include it."""
        if path := self.defaults.paths.get(format):
            return self.address.removesuffix(urlsplit(self.defaults.base_url).path).removesuffix("/v1") + path
        if format in (Format.CHAT, Format.RESPONSES):
            return self.address
        return self.address.removesuffix("/v1").removesuffix("/v1beta")

    @property
    def doubt(self) -> str | None:
        """What is probably wrong with the base URL. Some servers do take such an address, so it is not refused."""
        openai = [format for format in self.spoken_formats if format in (Format.CHAT, Format.RESPONSES)]
        if not openai or self.at_own_address:
            return None
        path = urlsplit(self.address_for(openai[0])).path
        usual = urlsplit(self.defaults.base_url).path if self.defaults.base_url else f"{path}/v1"
        if _VERSION.search(usual) and not _VERSION.search(path):
            return f"its base URL has no version, and Candor adds none: if calls fail, end it in {usual}"
        if path.endswith("/v1") and _VERSION.search(path.removesuffix("/v1")):
            return "its base URL has two versions: if calls fail, leave out the last /v1"
        return None

    @property
    def stored_key(self) -> str | None:
        """None if it was stored under a secret key that this server lacks."""
        return keyring().decrypt_text(self.encrypted_key, KEY_CONTEXT) if self.encrypted_key else ""

    def store_key(self, key: str) -> None:
        key = key.strip()
        if key.startswith("{"):  # a service account's file
            key = "".join(key.splitlines())
        if not key.isascii() or not key.isprintable():
            raise ValidationError({"api_key": "The key holds a line break or a character that is not ASCII."})
        self._key_given = True
        if key != self.stored_key:
            self.encrypted_key = keyring().encrypt_text(key, KEY_CONTEXT) if key else ""

    @property
    def api_key(self) -> str | None:
        # A preset's variable is never sent to any address but the preset's own.
        variable = self.defaults.key_variable
        return (variable and self.at_own_address and os.environ.get(variable, "").strip()) or self.stored_key
