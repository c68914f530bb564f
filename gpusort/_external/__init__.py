"""Operations on rows that are too long for the device, or for the RAM. docs/large.md explains them."""
