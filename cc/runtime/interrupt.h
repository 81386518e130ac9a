// Lets the program that hosts the library stop a long job, as Python must on Ctrl-C.
#pragma once

namespace graph_transforms {

// The host may set this to a function that throws once the user has asked to stop. It must not throw an Error.
inline void (*check_for_interrupt)() = [] {};

}  // namespace graph_transforms
