"""A static library whose internals cannot clash with the symbols of the program that links it."""

_COMMAND = """
set -eu
archive=$1 object=$2 exports=$3
shift 3
{ld} -r --force-group-allocation --whole-archive "$@" -o "$object"
{objcopy} --localize-hidden --wildcard --keep-global-symbol="$exports" "$object"
{ar} rcsD "$archive" "$object"
"""

def _sealed_archive_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    archives = [
        library.pic_static_library or library.static_library
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]
    merged = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run_shell(
        arguments = [ctx.outputs.out.path, merged.path, ctx.attr.exports] + [archive.path for archive in archives],
        command = _COMMAND.format(
            ar = toolchain.ar_executable,
            ld = toolchain.ld_executable,
            objcopy = toolchain.objcopy_executable,
        ),
        inputs = depset(archives, transitive = [toolchain.all_files]),
        mnemonic = "SealArchive",
        outputs = [ctx.outputs.out, merged],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([ctx.outputs.out]))]

sealed_archive = rule(
    doc = "Merges a library and its dependencies into one object, and makes local all but the exported symbols.",
    implementation = _sealed_archive_impl,
    attrs = {
        "exports": attr.string(doc = "A wildcard for the symbols that stay global.", mandatory = True),
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "out": attr.output(mandatory = True),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
