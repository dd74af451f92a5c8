"""The payload by which Home Assistant discovers a device. Its fields are Home Assistant's."""

from typing import Annotated, Literal, TypedDict

from msgspec import UNSET, Struct, UnsetType

from herdgate.messages import about


class Device(Struct):
    """An animal or a gateway."""

    identifiers: Annotated[list[str], about("Its id")]
    name: Annotated[str, about("Its name")]
    model: Annotated[Literal["Animal", "Gateway"], about("What it is")]
    manufacturer: Annotated[str, about("Who has made it")] = "herdgate"
    sw_version: Annotated[str | UnsetType, about("For a gateway, herdgate's version")] = UNSET
    via_device: Annotated[str | UnsetType, about("For an animal, her gateway's id")] = UNSET


class Origin(Struct):
    """The program that announces a device."""

    name: Annotated[Literal["herdgate"], about("Its name")]
    sw_version: Annotated[str, about("Its version")]


class Component(TypedDict):
    """What every entity has, besides the settings of its platform."""

    platform: Annotated[str, about("The kind of entity")]
    unique_id: Annotated[str, about("Its id")]


class DeviceConfig(Struct):
    """A Home Assistant device."""

    device: Annotated[Device, about("The animal or gateway")]
    origin: Annotated[Origin, about("Who has made it")]
    components: Annotated[dict[str, Component], about("Its entities")]
