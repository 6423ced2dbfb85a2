"""Pod templates as the server stores them. Equality, differences and the hash all go by that form."""
