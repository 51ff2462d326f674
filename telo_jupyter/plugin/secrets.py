"""What a module may need of `secrets/`, beyond its context's `protect` and `redact`."""

from telo_jupyter.secrets.credentials import mask_credentials, names_a_credential
from telo_jupyter.secrets.masking import DeltaMask, mask, mask_values, maskable
from telo_jupyter.secrets.settings_keys import keys_in_argument, keys_in_setting

__all__ = [
    "DeltaMask",
    "keys_in_argument",
    "keys_in_setting",
    "mask",
    "mask_credentials",
    "mask_values",
    "maskable",
    "names_a_credential",
]
