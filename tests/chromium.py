"""How the tests and the benchmarks start Chromium."""

# This list replaces Playwright's own, so all but the first line repeat what matters of that.
_DISABLED_FEATURES = [
    # Each window would load these two pages of the address bar, at a second of processor time a test.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    # These call its maker's servers, or look for devices on the network.
    *("AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PreconnectToSearch"),
    # These get in the way of driving it.
    *("AvoidCorsURLLoaderRestartOnRedirect", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"),
    *("HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "PaintHolding", "ThirdPartyStoragePartitioning"),
]

FLAGS = [
    "--disable-gpu",
    "--no-first-run",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # These too keep it from calling its maker's servers.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
