"""Operations on rows too long for the device, or for the RAM. docs/large.md explains them."""
