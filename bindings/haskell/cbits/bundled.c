/* This stands for the whole C library, so that Cabal links that into the Haskell one. The configure script
 * puts the Makefile's result in the place of this file's object, which Cabal then finds up to date. */
#ifndef __clang_analyzer__
#error "Cabal did not take the object that configure built; install the clpool C library instead"
#endif
