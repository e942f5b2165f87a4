# A script: writes the SOURCES, which are paths below ROOT, into the C file OUTPUT. src/backend/gpu/sources.h declares what
# it defines. Most comments and all indentation are dropped, and every line keeps its number.
set(arrays "")
set(rows "")
set(everything "")
foreach(path ${SOURCES})
    file(READ ${ROOT}/${path} text)
    string(APPEND everything "${text}")
    string(REGEX REPLACE "/\\*[^\n*]*\\*/" "" text "${text}")
    string(REGEX REPLACE "\n (\\*[^\n]*)?\\*/" "\n*/" text "${text}")
    string(REGEX REPLACE "\n \\*[^\n]*" "\n" text "${text}")
    string(REGEX REPLACE "  +" " " text "${text}")
    string(HEX "${text}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(MAKE_C_IDENTIFIER ${path} name)
    string(APPEND arrays "static const unsigned char ${name}[] = {${bytes}0};\n")
    string(APPEND rows "    {\"${path}\", ${name}},\n")
endforeach()

# What else goes into a compiled kernel: the constants that the host defines, and the compilers' options.
foreach(path ${DIGESTED})
    file(READ ${ROOT}/${path} text)
    string(APPEND everything "${text}")
endforeach()
string(SHA256 digest "${everything}")

file(WRITE ${OUTPUT} "#include \"backend/gpu/sources.h\"\n${arrays}"
    "const embedded_source embedded_sources[] = {\n${rows}    {0, 0},\n};\n"
    "const char embedded_sources_digest[] = \"${digest}\";\n")
