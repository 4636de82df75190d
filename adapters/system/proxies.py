"""The proxies that the environment names."""

# The HTTP library's own words would quote the proxy's URL, with its user.
UNUSABLE_PROXY = "ALL_PROXY, HTTPS_PROXY and HTTP_PROXY must be URLs that start with http://, https:// or socks5://"
