/* usage: exchange PATH PATH */
#include <fcntl.h>
#include <stdio.h>

int main(int count, char **words)
{
    return count != 3 || renameat2(AT_FDCWD, words[1], AT_FDCWD, words[2], RENAME_EXCHANGE) != 0;
}
