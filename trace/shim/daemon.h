#pragma once

// Root's LTTng daemon ignores LTTNG_HOME, so a node can have only one. A private daemon and its controller therefore
// get this from getuid(). That changes the paths that they choose, and none of their rights.
enum { MP_STAND_IN_FOR_ROOT = 65534 };
