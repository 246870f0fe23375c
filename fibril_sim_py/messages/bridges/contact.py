"""Converts a contact sensor's samples to `std_msgs/Bool`."""

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import CONTACT, ContactSample
from ..bridge import OutputBridge
from ..cdr import Cdr


class ContactBridge(OutputBridge):
    """Publishes whether a body is touched."""

    contract = CONTACT
    message_type = "std_msgs/msg/Bool"
    default_topic = "contact"

    def convert(self, sample: ContactSample, output: DeviceOutput) -> bytes:
        return Cdr().octet(sample.touching).done()
