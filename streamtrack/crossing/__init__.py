"""Whether the hidden value has crossed, and when it will."""
