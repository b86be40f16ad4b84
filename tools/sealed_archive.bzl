"""A static library whose internals cannot clash with the symbols of the program that links it."""

def _sealed_archive_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    archives = [
        library.pic_static_library or library.static_library
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]
    ctx.actions.run_shell(
        arguments = [ctx.file._script.path, ctx.outputs.out.path] + [archive.path for archive in archives],
        command = 'AR={ar} LD={ld} OBJCOPY={objcopy} sh "$@"'.format(
            ar = toolchain.ar_executable,
            ld = toolchain.ld_executable,
            objcopy = toolchain.objcopy_executable,
        ),
        inputs = depset(archives + [ctx.file._script], transitive = [toolchain.all_files]),
        mnemonic = "SealArchive",
        outputs = [ctx.outputs.out],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([ctx.outputs.out]))]

sealed_archive = rule(
    doc = "Merges a library and its dependencies into one object, and makes local all but the exported symbols.",
    implementation = _sealed_archive_impl,
    attrs = {
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "out": attr.output(mandatory = True),
        "_script": attr.label(default = "//tools:seal.sh", allow_single_file = True),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
